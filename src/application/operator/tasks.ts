/** A store's tasks as an operator lists them: each row, with why the task failed or what it is waiting for. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Wait } from "../../domain/task/events.ts"
import { type TaskFold, waitsOf } from "../../domain/task/fold.ts"
import type { Archive, StoredRow } from "../../ports/store/archive.ts"
import { Leases } from "../../ports/store/leases.ts"
import { type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { readLog } from "../audit/history.ts"
import { findRetry } from "../ledger/retry-link.ts"
import { type Failure, failureOf, hasWork, readEach, selectTasks, type TaskSelection } from "./selection.ts"

/** A task as an operator's list shows it. */
export interface TaskSummary extends StoredRow {
  readonly failure?: Failure | undefined
  /** The failed task that this one runs again. */
  readonly retryOf?: string | undefined
  /** The task that runs this one again. */
  readonly retriedAs?: string | undefined
  readonly waits?: ReadonlyArray<Pick<Wait, "kind" | "name" | "dueAt">> | undefined
  /** It is due, and no live worker runs its `resumeVersion`. */
  readonly stranded?: true | undefined
  readonly cleanUp?: "pending" | "gave up" | undefined
  /** The steps that clean-up could not undo. */
  readonly gaveUp?: ReadonlyArray<string> | undefined
}

const mostStranded = 100_000

const detailsOf = (fold: TaskFold): Pick<TaskSummary, "failure" | "retryOf" | "waits" | "cleanUp"> => {
  const waits = waitsOf(fold).map(({ kind, name, dueAt }) => ({ kind, name, dueAt }))
  return {
    failure: failureOf(fold),
    retryOf: fold.retry?.of,
    waits: waits.length > 0 ? waits : undefined,
    cleanUp: fold.cleanUp && "pending"
  }
}

/** Only the log's last event says so. A log that cannot be read is for an audit to report. */
const gaveUpOf = ({ id, version }: StoredRow) =>
  Stream.runCollect(readLog(id, version - 1)).pipe(
    Effect.map(([last]) => (last?.event.type === "CleanedUp" ? last.event.gaveUp : undefined)),
    Effect.catchIf(
      ({ kind }) => kind === "rejected",
      () => Effect.undefined
    )
  )

/** For each of the tasks, in order, the id of its retry. */
export const retriesOf = (rows: ReadonlyArray<StoredRow>) =>
  TaskStore.use((store) =>
    Effect.forEach(
      rows,
      (row) => (row.state === "TASK_STATE_FAILED" ? findRetry(store, row) : Effect.undefined),
      { concurrency: "unbounded" }
    )
  )

/** The ids of the due tasks of these agents, or of all, that no live worker can run. */
export const strandedTasks = Effect.fnUntraced(function* (agents?: ReadonlyArray<string>) {
  const { stranded } = yield* Leases
  const dueBy = yield* Clock.currentTimeMillis
  return stranded && agents?.length !== 0 ? yield* stranded({ agents, dueBy, limit: mostStranded }) : []
})

export const summarize = Effect.fnUntraced(function* (
  rows: ReadonlyArray<StoredRow>
): Effect.fn.Return<ReadonlyArray<TaskSummary>, StoreError, TaskStore | Leases> {
  const details = yield* readEach(rows, detailsOf)
  const retries = yield* retriesOf(rows)
  const agents = new Set(rows.flatMap((row) => (row.resumeVersion === undefined ? [] : row.scope.agent)))
  const stranded = new Set(yield* strandedTasks([...agents]))

  return yield* Effect.forEach(rows, (row, index): Effect.Effect<TaskSummary, StoreError, TaskStore> => {
    const summary = { ...row, ...details.get(row.id), retriedAs: retries[index] }
    if (hasWork(row)) return Effect.succeed({ ...summary, stranded: stranded.has(row.id) || undefined })
    if (row.state === "TASK_STATE_COMPLETED") return Effect.succeed(summary)
    return Effect.map(gaveUpOf(row), (gaveUp) => ({ ...summary, cleanUp: gaveUp && "gave up", gaveUp }))
  })
})

/**
 * Up to `limit` of a store's tasks, newest first. For the next page, give the last one's id as `before`.
 *
 * @example
 * import { browseTasks } from "a2a-ledger/operator"
 *
 * const failed = browseTasks({ owner: "ada", failedStep: "ship", limit: 50 })
 */
export const browseTasks = ({
  limit,
  ...selection
}: TaskSelection & { readonly limit: number }): Effect.Effect<
  ReadonlyArray<TaskSummary>,
  StoreError,
  Archive | TaskStore | Leases
> =>
  selectTasks(selection, limit).pipe(
    Stream.flattenIterable,
    Stream.take(limit),
    Stream.runCollect,
    Effect.flatMap(summarize)
  )
