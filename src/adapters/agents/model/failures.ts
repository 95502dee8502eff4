/** What a provider's error means for a task. Its own words may quote a key or a URL, so they go only to the server's log. */
import type * as AiError from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { FailureClass } from "../../../domain/protocol/extensions.ts"
import { CurrentTurn, TurnFailure } from "../../../ports/agent/turn.ts"

type Meaning = readonly [FailureClass, string]

const unavailable: Meaning = ["transient", "The model is unavailable."]
const refused: Meaning = ["policy-refusal", "The model's provider refused this request."]
const misconfigured: Meaning = ["internal", "The agent could not use its model."]
const unacceptable: Meaning = [
  "invalid-request",
  "The model could not take this conversation: it may be too long, or hold a file that the model cannot read."
]

export const meaningOf = ({ reason, isRetryable }: AiError.AiError): Meaning => {
  switch (reason._tag) {
    case "RateLimitError":
      return ["transient", "The model is busy."]
    case "QuotaExhaustedError":
      return ["budget-exhausted", "The agent has used up its quota with the model's provider."]
    case "ContentPolicyError":
    case "RequestRejectedError":
      return refused
    case "InvalidUserInputError":
      return unacceptable
    case "InvalidRequestError":
      // No such model, or no such URL: nothing that the caller sent.
      if (reason.http?.response?.status === 404) return misconfigured
      // OpenAI and Azure refuse a prompt with a plain 400, and say why only in its code.
      return /"content_(policy_violation|filter)"/.test(reason.http?.body ?? "") ? refused : unacceptable
    default:
      return isRetryable ? unavailable : misconfigured
  }
}

/** The failure does not hold its cause, since a step's failure is stored with all that it holds. */
export const failBecause = ([failureClass, message]: Meaning, cause: unknown) =>
  CurrentTurn.use((turn) =>
    Effect.logError(message, Cause.fail(cause)).pipe(
      Effect.annotateLogs("taskId", turn?.taskId),
      Effect.andThen(Effect.fail(new TurnFailure({ failureClass, message })))
    )
  )
