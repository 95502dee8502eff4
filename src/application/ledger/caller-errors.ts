import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type A2AError, InternalError, Unavailable } from "../../domain/protocol/errors.ts"
import type { StoreError } from "../../ports/store/task-store.ts"
import type { Applied, CommandResult } from "./proposal.ts"

/** What a caller is told when the store fails. The store's own words go to the server's log only. */
export const failForCaller = (error: StoreError): Effect.Effect<never, Unavailable | InternalError> => {
  switch (error.kind) {
    case "unavailable":
      if (error.cause instanceof Unavailable) return Effect.fail(error.cause)
      return Effect.fail(new Unavailable({ message: "The task store is unavailable. Nothing was changed." }))
    case "in-doubt":
      return Effect.fail(
        new Unavailable({
          message:
            "The task store is unavailable, and this request may yet take effect. It is safe to repeat with an idempotency key."
        })
      )
    case "rejected":
      return Effect.andThen(
        Effect.logError(`The task store failed: ${error.message}`),
        Effect.fail(new InternalError({ message: "The task store failed" }))
      )
  }
}

export const forCaller = <A, R>(effect: Effect.Effect<A, StoreError, R>) =>
  Effect.catch(effect, failForCaller)

/** The outcome of a caller's command, as the caller is told it. */
export const appliedForCaller = (result: CommandResult): Effect.Effect<Applied, A2AError> => {
  if (Result.isSuccess(result)) return Effect.succeed(result.success)
  const error = result.failure
  if (error._tag === "StoreError") return failForCaller(error)
  // Seen only if the key expires before its sender has looked it up.
  if (error._tag === "KeyTaken")
    return Effect.fail(
      new Unavailable({ message: "The idempotency key has just expired. Nothing was changed." })
    )
  // A caller holds no claim.
  return error._tag === "ClaimLost" ? Effect.die(error) : Effect.fail(error)
}
