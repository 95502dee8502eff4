/** Push notifications' parts, brought together. */
import { webhookSender, type WebhookSenderOptions } from "../adapters/webhook/sender.ts"
import type { DeliveryOptions, PushSetup } from "../application/push/delivery.ts"
import type { PushSender } from "../ports/push-sender.ts"
import { jsonRpc } from "../transports/v03/index.ts"

/** How notifications are delivered, and to which addresses. */
export interface PushOptions extends DeliveryOptions, WebhookSenderOptions {
  /** Replaces the HTTP sender, and with it `allowPrivate`, `resolve` and the whole guard on targets. */
  readonly sender?: PushSender | undefined
}

export const pushSetup = (options: PushOptions = {}): PushSetup => ({
  ...options,
  sender: options.sender ?? webhookSender(options),
  toV03: (response) => jsonRpc.writeResponse("SendMessage", response)
})
