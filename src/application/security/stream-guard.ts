/** Ends a stream once its caller's credential has expired or been revoked. */
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Caller, TaskScope } from "../../domain/caller.ts"
import { type A2AError, Unauthenticated, Unavailable } from "../../domain/protocol/errors.ts"
import { tenantRefusal } from "./authorize.ts"

/** A revocation is found only by asking the authenticator again. No item is sent on an older answer than this. */
const busyCheckMillis = 1000

/** How often it is asked while there is nothing to send. */
const idleCheckMillis = 15_000

/** When the authenticator itself fails, the credential may still be good, so the caller is told to come back. */
const asStreamError = (error: A2AError) =>
  error._tag === "Unauthenticated" || error._tag === "Forbidden"
    ? error
    : new Unavailable({ message: "The credential cannot be checked just now. Subscribe to the task again." })

/** The first items always pass: they name the task, without which the caller would send its message again. */
export const whileSignedIn = <A>(
  items: Stream.Stream<A, A2AError>,
  { caller, scope }: { readonly caller: Caller; readonly scope: TaskScope },
  reauthenticate: Effect.Effect<Caller, A2AError>,
  clock: Clock.Clock
): Stream.Stream<A, A2AError> => {
  let { expiresAt = Infinity } = caller
  let checkedAt = clock.currentTimeMillisUnsafe()
  let isFirst = true

  const check = Effect.flatMap(Effect.mapError(reauthenticate, asStreamError), (current) => {
    const refusal =
      current.subject === scope.owner
        ? tenantRefusal(current, scope.tenant)
        : new Unauthenticated({ message: "The credential is now another caller's" })
    if (refusal) return Effect.fail(refusal)
    expiresAt = current.expiresAt ?? Infinity
    checkedAt = clock.currentTimeMillisUnsafe()
    return Effect.void
  })
  const millisToCheck = (interval: number) =>
    Math.min(expiresAt, checkedAt + interval) - clock.currentTimeMillisUnsafe()
  const checkIfDue = () => (millisToCheck(busyCheckMillis) > 0 ? Effect.void : check)
  const untilRefused = Effect.forever(
    Effect.suspend(() => Effect.delay(check, millisToCheck(idleCheckMillis)))
  )

  return Stream.transformPull(items, (pull) =>
    Effect.succeed(
      Effect.suspend(() => {
        if (!isFirst) return Effect.tap(Effect.raceFirst(pull, untilRefused), checkIfDue)
        isFirst = false
        return pull
      })
    )
  )
}
