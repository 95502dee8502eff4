import * as Effect from "effect/Effect"
import type { PushSender } from "../../ports/push-sender.ts"
import type { WebhookSenderOptions } from "./http-sender.ts"

export type { WebhookSenderOptions }

/** Posts notifications over HTTP, to public addresses only. Node's TLS and DNS are loaded with the first webhook. */
export const webhookSender = (options: WebhookSenderOptions = {}): PushSender => {
  let loading: Promise<PushSender> | undefined
  const sender = Effect.promise(
    () => (loading ??= import("./http-sender.ts").then(({ httpSender }) => httpSender(options)))
  )
  return {
    vet: (url) => Effect.flatMap(sender, ({ vet }) => vet(url)),
    send: (request) => Effect.flatMap(sender, ({ send }) => send(request))
  }
}
