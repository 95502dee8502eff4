import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { A2AError } from "../domain/errors.ts"
import type { Applied, Verdict } from "./log/proposal.ts"
import { failForCaller } from "./store-failure.ts"

/** The outcome of a caller's command, as the caller is told it. */
export const appliedForCaller = (verdict: Verdict): Effect.Effect<Applied, A2AError> => {
  if (Result.isSuccess(verdict)) return Effect.succeed(verdict.success)
  const error = verdict.failure
  if (error._tag === "StoreError") return failForCaller(error)
  // A caller holds no claim, and a send answers a taken key itself.
  return error._tag === "ClaimLost" || error._tag === "KeyTaken" ? Effect.die(error) : Effect.fail(error)
}
