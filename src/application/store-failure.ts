import * as Effect from "effect/Effect"
import { InternalError, Unavailable } from "../domain/errors.ts"
import type { StoreError } from "../ports/task-store.ts"

/** What a caller is told when the store fails. The store's own words go to the server's log only. */
export const failForCaller = (error: StoreError): Effect.Effect<never, Unavailable | InternalError> => {
  switch (error.kind) {
    case "unavailable":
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
