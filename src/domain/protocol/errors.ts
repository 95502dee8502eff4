/** What an operation can fail with. Each binding maps these to its own codes; none carries one. */
import * as Data from "effect/Data"

interface Described {
  readonly message: string
}

interface Retryable extends Described {
  readonly retryAfterSeconds?: number
}

export interface FieldViolation {
  /** A path such as `message.parts[0].raw`. */
  readonly field: string
  readonly description: string
}

export class TaskNotFound extends Data.TaggedError("TaskNotFound")<Described> {}
export class TaskNotCancelable extends Data.TaggedError("TaskNotCancelable")<Described> {}
export class PushNotificationNotSupported extends Data.TaggedError(
  "PushNotificationNotSupported"
)<Described> {}
export class UnsupportedOperation extends Data.TaggedError("UnsupportedOperation")<Described> {}
export class ContentTypeNotSupported extends Data.TaggedError("ContentTypeNotSupported")<Described> {}
export class InvalidAgentResponse extends Data.TaggedError("InvalidAgentResponse")<Described> {}
export class ExtendedAgentCardNotConfigured extends Data.TaggedError(
  "ExtendedAgentCardNotConfigured"
)<Described> {}
export class ExtensionSupportRequired extends Data.TaggedError("ExtensionSupportRequired")<Described> {}
export class VersionNotSupported extends Data.TaggedError("VersionNotSupported")<Described> {}
export class InvalidParams extends Data.TaggedError("InvalidParams")<
  Described & { readonly violations?: ReadonlyArray<FieldViolation> }
> {}
export class ParseError extends Data.TaggedError("ParseError")<Described> {}
export class InvalidRequest extends Data.TaggedError("InvalidRequest")<Described> {}
export class MethodNotFound extends Data.TaggedError("MethodNotFound")<Described> {}
export class RequestTooLarge extends Data.TaggedError("RequestTooLarge")<Described> {}
export class Unauthenticated extends Data.TaggedError("Unauthenticated")<Described> {}
export class Forbidden extends Data.TaggedError("Forbidden")<Described> {}
/** An operator has stopped the agent or the tenant. Sending again is of no use until that is lifted. */
export class Halted extends Data.TaggedError("Halted")<Described> {}
export class RateLimited extends Data.TaggedError("RateLimited")<Retryable> {}
/** The server cannot serve this now (its database is away, its queue is full, it is stopping), but may soon. */
export class Unavailable extends Data.TaggedError("Unavailable")<Retryable> {}
export class InternalError extends Data.TaggedError("InternalError")<Described> {}

export type A2AError =
  | TaskNotFound
  | TaskNotCancelable
  | PushNotificationNotSupported
  | UnsupportedOperation
  | ContentTypeNotSupported
  | InvalidAgentResponse
  | ExtendedAgentCardNotConfigured
  | ExtensionSupportRequired
  | VersionNotSupported
  | InvalidParams
  | ParseError
  | InvalidRequest
  | MethodNotFound
  | RequestTooLarge
  | Unauthenticated
  | Forbidden
  | Halted
  | RateLimited
  | Unavailable
  | InternalError

/** The same for a missing task and for another caller's, so that neither can be told from the other. */
export const taskNotFound = () => new TaskNotFound({ message: "Task not found" })

export const invalidFields = (violations: ReadonlyArray<FieldViolation>) =>
  new InvalidParams({
    message: violations.map(({ field, description }) => `${field}: ${description}`).join("; "),
    violations
  })

export const invalidField = (field: string, description: string) => invalidFields([{ field, description }])
