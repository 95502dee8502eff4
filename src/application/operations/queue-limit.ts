/** Bounds the tasks that wait for a worker. Counts are read once a second, and added to locally in between. */
import * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { Limits } from "../../domain/limits.ts"
import { Unavailable } from "../../domain/protocol/errors.ts"
import { Leases } from "../../ports/store/leases.ts"
import { forCaller } from "../ledger/caller-errors.ts"

export const makeQueueLimit = Effect.fnUntraced(function* ({ waitingTasks, waitingSharePerOwner }: Limits) {
  const leases = yield* Leases
  const perOwner = Math.ceil(waitingTasks * waitingSharePerOwner)
  const counts = yield* leases.countWaiting.pipe(
    Effect.map((scopes) => {
      const counted = { total: 0, byOwner: new Map<string, number>() }
      for (const { scope, count } of scopes) {
        counted.total += count
        counted.byOwner.set(scope.owner, (counted.byOwner.get(scope.owner) ?? 0) + count)
      }
      return counted
    }),
    Effect.cachedWithTTL("1 second")
  )

  /** Takes a place in the queue for one more task of this scope. */
  return (scope: TaskScope) =>
    Effect.flatMap(forCaller(counts), (counted) => {
      const own = counted.byOwner.get(scope.owner) ?? 0
      if (counted.total >= waitingTasks || own >= perOwner) {
        return Effect.fail(new Unavailable({ message: "Too many tasks are waiting for a worker" }))
      }
      counted.total++
      counted.byOwner.set(scope.owner, own + 1)
      return Effect.void
    })
})
