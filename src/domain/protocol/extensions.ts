/** The protocol extensions that the engine speaks. */
import * as Schema from "effect/Schema"
import type { TaskStatus } from "./index.ts"

export const idempotency = {
  uri: "https://a2a-rust.com/extensions/idempotency/v1",
  metadataKey: "a2a-rust.com/idempotency-key",
  pattern: /^[A-Za-z0-9_.:-]{16,255}$/
} as const

export const failure = {
  uri: "https://a2a-rust.com/extensions/failure/v1",
  metadataKey: "a2a-rust.com/failure"
} as const

/** Tells a stream's position, in each frame's metadata, on the bindings that have no SSE `id`. */
export const position = {
  uri: "urn:a2a-ledger:extensions:position:v1",
  metadataKey: "urn:a2a-ledger:extensions:position:v1"
} as const

/** In a task's metadata, the id of the failed task that it runs again. */
export const retryOfKey = "urn:a2a-ledger:retry-of"

/** What kind of failure ended a task. Only `transient` says that sending again may help. */
export const FailureClass = Schema.Literals([
  "invalid-request",
  "transient",
  "policy-refusal",
  "budget-exhausted",
  "internal"
])
export type FailureClass = typeof FailureClass.Type

const isFailureClass = Schema.is(FailureClass)

/** Why a task failed or was rejected. A class that is missing or unknown reads as `internal`. */
export const failureClassOf = ({
  state,
  message
}: {
  readonly state: TaskStatus["state"]
  readonly message?: Pick<NonNullable<TaskStatus["message"]>, "metadata"> | undefined
}): FailureClass | undefined => {
  if (state !== "TASK_STATE_FAILED" && state !== "TASK_STATE_REJECTED") return undefined
  const declared = message?.metadata?.[failure.metadataKey]
  return isFailureClass(declared) ? declared : "internal"
}
