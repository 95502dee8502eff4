/** What is wrong with a store as a whole: its failures by cause, and the state of its queue, workers and halts. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { Archive } from "../../ports/store/archive.ts"
import { type Halt, Halts } from "../../ports/store/halts.ts"
import { Leases, type LiveWorker } from "../../ports/store/leases.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { rangeOf } from "../audit/walk.ts"
import { type Failure, failureOf, isFailure, readEach, selectTasks, type TaskSelection } from "./selection.ts"
import { retriesOf, strandedTasks } from "./tasks.ts"

/** Its `class`, `step` and `error` select its tasks, as `failureClass`, `failedStep` and `error`. */
export interface FailureGroup extends Failure {
  readonly count: number
  /** How many of them have been retried. */
  readonly retried: number
  /** When the first and the last of them failed, in epoch milliseconds. */
  readonly firstAt: number
  readonly lastAt: number
  /** The id of the newest. */
  readonly example: string
}

/** Past this many groups, the rest share one for each class. */
const mostGroups = 1_000

/** Errors that differ only in words with a digit, such as ids and amounts, have one cause. */
const patternOf = (error: string) => error.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "…" : word))

/**
 * The failed and rejected tasks by class, step and error, the largest group first. `atMost` looks at only so many,
 * the newest failed ones first.
 */
export const failuresByCause = Effect.fnUntraced(function* (
  selection: TaskSelection = {},
  atMost: number = Infinity
): Effect.fn.Return<ReadonlyArray<FailureGroup>, StoreError, Archive | TaskStore> {
  const groups = new Map<string, FailureGroup>()
  const add = (found: Failure, id: string, at: number, isRetried: boolean) => {
    const keyOf = (failure: Failure) =>
      JSON.stringify([failure.class, failure.step, patternOf(failure.error)])
    const hasRoom = groups.size < mostGroups || groups.has(keyOf(found))
    const failure = hasRoom ? found : { class: found.class, error: "…" }
    const known = groups.get(keyOf(failure))
    groups.set(keyOf(failure), {
      ...failure,
      error: known && known.error !== failure.error ? patternOf(failure.error) : failure.error,
      count: (known?.count ?? 0) + 1,
      retried: (known?.retried ?? 0) + Number(isRetried),
      firstAt: Math.min(known?.firstAt ?? at, at),
      lastAt: Math.max(known?.lastAt ?? at, at),
      example: known?.example ?? id
    })
  }

  const states = selection.state ? [selection.state] : ["TASK_STATE_FAILED", "TASK_STATE_REJECTED"]
  yield* Stream.fromArray(states).pipe(
    Stream.flatMap((state) => Stream.flattenIterable(selectTasks({ ...selection, state }))),
    Stream.filter(isFailure),
    Stream.take(atMost),
    Stream.runForEachArray(
      Effect.fnUntraced(function* (rows) {
        const [failures, retries] = [yield* readEach(rows, failureOf), yield* retriesOf(rows)]
        for (const [index, { id, statusAt }] of rows.entries()) {
          const failure = failures.get(id)
          if (failure) add(failure, id, statusAt, retries[index] !== undefined)
        }
      })
    )
  )
  return [...groups.values()].sort((a, b) => b.count - a.count)
})

/** How many tasks are in each state that has any, by the state's protocol name. */
export const countByState = Effect.fnUntraced(function* (
  period: Pick<TaskSelection, "since" | "until"> = {}
): Effect.fn.Return<Readonly<Record<string, number>>, StoreError, Archive | TaskStore> {
  const archive = yield* Archive
  if (archive.countByState) return yield* archive.countByState(rangeOf(period))
  const counts: Record<string, number> = {}
  yield* Stream.runForEach(selectTasks(period), (rows) =>
    Effect.sync(() =>
      rows.forEach(({ state, listed }) => listed && (counts[state] = (counts[state] ?? 0) + 1))
    )
  )
  return counts
})

/** How much work waits for a worker, and since when. */
export interface QueueStatus {
  /** How many turns and clean-ups are due and have no worker. */
  readonly waiting: number
  /** How many of those no live worker can run. */
  readonly stranded: number
  /** Since when the oldest has been due, in epoch milliseconds. */
  readonly oldestDueAt: number | undefined
}

/** Counts the work that waits for a worker. */
export const queueStatus: Effect.Effect<QueueStatus, StoreError, Leases> = Effect.gen(function* () {
  const { countWaiting, nextDue } = yield* Leases
  const first = nextDue && (yield* nextDue(-1))
  return {
    waiting: (yield* countWaiting).reduce((sum, { count }) => sum + count, 0),
    stranded: (yield* strandedTasks()).length,
    oldestDueAt: first !== undefined && first <= (yield* Clock.currentTimeMillis) ? first : undefined
  }
})

/** `undefined` if the store cannot tell. */
export const liveWorkers: Effect.Effect<ReadonlyArray<LiveWorker> | undefined, StoreError, Leases> =
  Leases.use(({ workers }) => workers ?? Effect.undefined)

/** Oldest first. None on a store without the `Halts` port. */
export const currentHalts: Effect.Effect<ReadonlyArray<Halt>, StoreError> = Effect.gen(function* () {
  const halts = yield* Effect.serviceOption(Halts)
  return Option.isSome(halts) ? (yield* halts.value.list).toSorted((a, b) => a.at - b.at) : []
})
