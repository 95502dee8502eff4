import * as Effect from "effect/Effect"
import { expect, type StoreCheck } from "./fixture.ts"

export const leasingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "leases",
    promise: "a claimed task is an orphan exactly while its worker's lease is missing, run out or ended",
    *run({ leases, scope, id, next, given }) {
      const worker = id("worker")
      const orphans = leases.orphans([scope.agent], 10)
      const orphan = [{ taskId: id("a"), worker }]
      yield* given(next("a", 0, { worker }), next("released", 0, { worker }), next("released", 2))
      yield* expect("the orphans without a lease", orphans, orphan)
      yield* expect("another agent's orphans", leases.orphans([`${scope.agent}2`], 10), [])
      yield* leases.renew(worker, 60_000)
      yield* expect("the orphans under a lease", orphans, [])
      yield* Effect.andThen(leases.renew(worker, 1), Effect.sleep(30))
      yield* expect("the orphans after the lease ran out", orphans, orphan)
      yield* leases.renew(worker, 60_000)
      yield* expect("the orphans after a late renewal", orphans, [])
      yield* leases.end(worker)
      yield* expect("the orphans after the lease ended", orphans, orphan)
    }
  },
  {
    name: "waiting",
    promise: "waiting tasks are counted by scope, and offered oldest first",
    *run({ leases, scope, id, next, given }) {
      const waiting = (name: string, waitingSince: number) => next(name, 0, { waitingSince })
      yield* given(
        waiting("a", 30),
        waiting("b", 10),
        waiting("c", 20),
        waiting("taken", 5),
        next("taken", 2)
      )
      const counted = Effect.map(leases.countWaiting, (counts) =>
        counts.filter((count) => count.scope.agent === scope.agent)
      )
      yield* expect("the count", counted, [{ scope, count: 3 }])
      yield* expect("another agent's offer", leases.offerWaiting([`${scope.agent}2`], 2), [])
      yield* expect("the offer", leases.offerWaiting([scope.agent], 2), [id("b"), id("c")])
      yield* given(next("a", 2), next("b", 2), next("c", 2))
      yield* expect("the offer once all are taken", leases.offerWaiting([scope.agent], 2), [])
    }
  }
]
