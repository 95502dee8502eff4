/** Which workers are alive, and which tasks need one. A claim itself is an event in the task's log. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { StoreError } from "./task-store.ts"

export interface Orphan {
  readonly taskId: string
  readonly worker: string
}

export class Leases extends Context.Service<
  Leases,
  {
    /** Starts or extends a worker's one lease, by the store's clock. */
    readonly renew: (worker: string, millis: number) => Effect.Effect<void, StoreError>
    readonly end: (worker: string) => Effect.Effect<void, StoreError>
    /** Tasks of these agents that are claimed by a worker whose lease has run out or is missing. */
    readonly orphans: (
      agents: ReadonlyArray<string>,
      limit: number
    ) => Effect.Effect<ReadonlyArray<Orphan>, StoreError>
    /**
     * Ids of tasks of these agents that wait for a worker, longest waiting first. A store may hold those that
     * it has just offered back from other callers for a moment, to spare workers a race that only one can win.
     */
    readonly offerWaiting: (
      agents: ReadonlyArray<string>,
      limit: number
    ) => Effect.Effect<ReadonlyArray<string>, StoreError>
    /** How many tasks wait for a worker, for each scope that has any. */
    readonly countWaiting: Effect.Effect<
      ReadonlyArray<{ readonly scope: TaskScope; readonly count: number }>,
      StoreError
    >
  }
>()("a2a-ledger/Leases") {}
