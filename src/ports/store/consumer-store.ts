/**
 * How far each named consumer has read each task's log. Commits know nothing of consumers: what is due follows
 * from comparing cursors with rows, so the order in which transactions commit cannot hide anything.
 * A store may leave this out.
 */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { StoreError } from "./task-store.ts"

/** How far one consumer has read one task's log. */
export interface Cursor {
  readonly taskId: string
  /** The last event handled. */
  readonly version: number
  /** The task has ended and all of it is handled, so it need not be looked at again. */
  readonly finished: boolean
}

/** A task with events that a consumer has not handled. */
export interface DueTask {
  readonly taskId: string
  readonly scope: TaskScope
  readonly contextId: string
  /** The cursor's version; 0 without one. */
  readonly handled: number
}

/** One step of a walk over tasks, by id. */
export interface DuePage {
  readonly due: ReadonlyArray<DueTask>
  /** The last id looked at, unless there are no more. */
  readonly next: string | undefined
}

/** Optional. `consume` needs it. */
export class ConsumerStore extends Context.Service<
  ConsumerStore,
  {
    /**
     * Registers the consumer if it is new, and gives it to `holder` for `millis` by the store's clock,
     * unless another's hold has not run out. Answers whether `holder` has it.
     */
    readonly hold: (name: string, holder: string, millis: number) => Effect.Effect<boolean, StoreError>
    /** Of the next `limit` tasks by id, those that the consumer has no cursor on. */
    readonly unseen: (name: string, after: string, limit: number) => Effect.Effect<DuePage, StoreError>
    /** The next tasks by id, up to `limit`, whose logs have grown past an unfinished cursor. */
    readonly grown: (name: string, after: string, limit: number) => Effect.Effect<DuePage, StoreError>
    /** Stores the cursors of tasks that exist, unless the consumer has passed to another holder or been removed. */
    readonly advance: (
      name: string,
      holder: string,
      cursors: ReadonlyArray<Cursor>
    ) => Effect.Effect<boolean, StoreError>
    readonly names: Effect.Effect<ReadonlyArray<string>, StoreError>
    /** Forgets the consumer and its cursors. */
    readonly remove: (name: string) => Effect.Effect<void, StoreError>
  }
>()("a2a-ledger/ConsumerStore") {}
