/** How notifications leave the process. */
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

/** The message is logged, stored and may be shown to the caller, so it holds no credential, path or query. */
export class PushError extends Data.TaggedError("PushError")<{
  readonly message: string
  /** How long the webhook asked to be left alone. */
  readonly retryAfterMillis?: number | undefined
}> {}

/** One notification, ready to be posted. */
export interface PushRequest {
  readonly url: URL
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
}

/** What posts notifications to webhooks. `webhookSender` is the built-in one. */
export interface PushSender {
  /** Fails for an http or https URL that a caller may not register. */
  readonly vet: (url: URL) => Effect.Effect<void, PushError>
  /** One POST, which succeeds on a 2xx. The engine times it out by interrupting it, and retries. */
  readonly send: (request: PushRequest) => Effect.Effect<void, PushError>
}
