/** What to make of a failed call or an unfinished task. */
import * as Data from "effect/Data"
import { type FailureClass, failureClassOf } from "../../domain/protocol/extensions.ts"
import { isInterrupted, type Task } from "../../domain/protocol/index.ts"
import type { CallError } from "../../ports/client-transport.ts"

/** The card is unsigned, was signed by a key that is not trusted, or was changed after it was signed. */
export class CardNotVerified extends Data.TaggedError("CardNotVerified")<{ readonly message: string }> {}

/** There is no card, or none that this client can use as it was asked to. */
export class CardError extends Data.TaggedError("CardError")<{
  readonly reason: "bad-url" | "not-found" | "malformed" | "no-interface" | "foreign-origin"
  readonly message: string
}> {}

/** Every error of the client: a call's, or one in finding and checking the card. */
export type ClientError = CallError | CardError | CardNotVerified

const errorClasses: Partial<Record<ClientError["_tag"], FailureClass>> = {
  CardNotVerified: "policy-refusal",
  Unavailable: "transient",
  RateLimited: "transient",
  Unauthenticated: "policy-refusal",
  Forbidden: "policy-refusal",
  Halted: "policy-refusal",
  InternalError: "internal",
  InvalidAgentResponse: "internal"
}

/** The class of an error, or of a task that failed or was rejected. */
export const classify = (outcome: ClientError | Task): FailureClass | undefined => {
  if (!("_tag" in outcome)) return failureClassOf(outcome.status)
  if (outcome._tag !== "TransportError") return errorClasses[outcome._tag] ?? "invalid-request"
  return outcome.reason === "bad-response" || outcome.reason === "too-large" ? "internal" : "transient"
}

/** The same request may well succeed later. */
export const isRetryable = (outcome: ClientError | Task) => classify(outcome) === "transient"

/** Wider than `isRetryable`, for an agent that has answered before: a server that is being deployed may answer anything. */
export const mayPass = (error: ClientError) =>
  isRetryable(error) ||
  error._tag === "InternalError" ||
  (error._tag === "TransportError" && error.reason === "bad-response") ||
  (error._tag === "CardError" && error.reason === "not-found")

/** It will go no further until someone answers, signs in, permits it or raises a budget. */
export const needsPerson = (outcome: ClientError | Task) => {
  const failureClass = classify(outcome)
  return (
    failureClass === "policy-refusal" ||
    failureClass === "budget-exhausted" ||
    (!("_tag" in outcome) && isInterrupted(outcome.status.state))
  )
}
