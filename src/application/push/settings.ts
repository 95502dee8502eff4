import type * as Duration from "effect/Duration"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import type { PushSender } from "../../ports/push-sender.ts"

export interface DeliveryOptions {
  /** Secrets of 32 characters or more. The first encrypts webhooks' credentials at rest; all of them decrypt. */
  readonly keys?: ReadonlyArray<string> | undefined
  /** How long a notification is retried before its webhook gives up. A day unless given. */
  readonly retryFor?: Duration.Input | undefined
  /** How long one attempt may take. 15 seconds unless given. */
  readonly timeout?: Duration.Input | undefined
}

/** What the entry point brings together for push. */
export interface PushSetup extends DeliveryOptions {
  readonly sender: PushSender
  /** A task or a bare message as protocol 0.3 posts it. */
  readonly toV03: (response: StreamResponse) => unknown
}

export const shortestKey = 32
