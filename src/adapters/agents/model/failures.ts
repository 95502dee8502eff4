/** What a provider's error means for a task. Its own words may quote a key or a URL, so they go only to the server's log. */
import type * as AiError from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { FailureClass } from "../../../domain/protocol/extensions.ts"
import { CurrentTurn, TurnFailure } from "../../../ports/agent/turn.ts"
import { retryAfterMillis } from "../../../support/time.ts"

type Meaning = readonly [FailureClass, string]

const unavailable: Meaning = ["transient", "The model is unavailable."]
const refused: Meaning = ["policy-refusal", "The model's provider refused this request."]
const misconfigured: Meaning = ["internal", "The agent could not use its model."]
const unacceptable: Meaning = [
  "invalid-request",
  "The model could not take this conversation: it may be too long, or hold a file that the model cannot read."
]
const outOfQuota: Meaning = ["budget-exhausted", "The agent has used up its quota with the model's provider."]

const httpOf = ({ reason }: AiError.AiError) => ("http" in reason ? reason.http : undefined)

/** What providers answer with a plain 400, and tell apart only in its body. */
const badRequests: ReadonlyArray<readonly [RegExp, Meaning]> = [
  [/"content_(policy_violation|filter)"/, refused],
  [
    /api[ _-]?key|model_not_found|invalid[ _]model|not a valid model|model not exist|does not support tools/i,
    misconfigured
  ],
  [/credit balance|billing/i, outOfQuota]
]

export const meaningOf = (error: AiError.AiError): Meaning => {
  const { response, body = "" } = httpOf(error) ?? {}
  const status = response?.status
  if (status === 408) return unavailable
  // llama.cpp refuses an image with 500.
  if (status === 413 || (status === 500 && /input is not supported/.test(body))) return unacceptable
  switch (error.reason._tag) {
    case "RateLimitError":
      return ["transient", "The model is busy."]
    case "QuotaExhaustedError":
      return outOfQuota
    case "ContentPolicyError":
    case "RequestRejectedError":
      return refused
    case "InvalidUserInputError":
      return unacceptable
    case "InvalidRequestError":
      // No such model, or no such URL: nothing that the caller sent.
      if (status === 404) return misconfigured
      return badRequests.find(([sign]) => sign.test(body))?.[1] ?? unacceptable
    default:
      return error.isRetryable ? unavailable : misconfigured
  }
}

/** How long the provider asks to be left alone. Its package reads that only from a 429. */
export const askedDelayMillis = (error: AiError.AiError) => {
  if (error.retryAfter) return Duration.toMillis(error.retryAfter)
  const header = httpOf(error)?.response?.headers["retry-after"]
  const millis = typeof header === "string" ? retryAfterMillis(header, Date.now()) : Number.NaN
  return Number.isNaN(millis) ? undefined : Math.max(0, millis)
}

/** The failure does not hold its cause, since a step's failure is stored with all that it holds. */
export const failBecause = ([failureClass, message]: Meaning, cause: unknown) =>
  CurrentTurn.use((turn) =>
    Effect.logError(message, Cause.fail(cause)).pipe(
      Effect.annotateLogs("taskId", turn?.taskId),
      Effect.andThen(Effect.fail(new TurnFailure({ failureClass, message })))
    )
  )
