import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** Keeps a defect that comes every time from filling the log. */
const pauseMillis = 500

/**
 * Repeats `round` in the background until the scope closes. A defect is logged under `name`, and the loop goes on.
 * A round must wait for something, since nothing is yielded between two.
 */
export const supervise = <R>(
  name: string,
  round: Effect.Effect<unknown, never, R>
): Effect.Effect<void, never, R | Scope.Scope> =>
  round.pipe(
    Effect.catchCause((cause) =>
      Effect.andThen(
        Cause.hasInterruptsOnly(cause) ? Effect.void : Effect.logError(`${name} met a defect`, cause),
        Effect.sleep(pauseMillis)
      )
    ),
    Effect.forever({ disableYield: true }),
    Effect.forkScoped({ startImmediately: true }),
    Effect.asVoid
  )
