/** A store's tasks as an operator lists them: each row, and what the task is waiting for. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { taskStates, isTerminal } from "../../domain/protocol/index.ts"
import type { Wait } from "../../domain/task/events.ts"
import { type TaskFold, waitsOf } from "../../domain/task/fold.ts"
import { Archive, type BrowseQuery, type StoredRow } from "../../ports/store/archive.ts"
import { Leases } from "../../ports/store/leases.ts"
import { type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { readLog } from "../audit/history.ts"
import { makeTaskReader } from "../ledger/task-reader.ts"

export interface TaskSummary extends StoredRow {
  readonly waits?: ReadonlyArray<Pick<Wait, "kind" | "name" | "dueAt">> | undefined
  /** It is due, and no live worker runs its `resumeVersion`. */
  readonly stranded?: true | undefined
  readonly cleanUp?: "pending" | "gave up" | undefined
  /** The steps that clean-up could not undo. */
  readonly gaveUp?: ReadonlyArray<string> | undefined
}

const mostStranded = 100_000

const hasEnded = (row: StoredRow) => taskStates.some((state) => state === row.state && isTerminal(state))

const hasWork = (row: StoredRow) => !hasEnded(row) || row.worker !== null || row.waitingSince !== null

const pendingOf = (fold: TaskFold): Pick<TaskSummary, "waits" | "cleanUp"> => {
  const waits = waitsOf(fold).map(({ kind, name, dueAt }) => ({ kind, name, dueAt }))
  return { waits: waits.length > 0 ? waits : undefined, cleanUp: fold.cleanUp && "pending" }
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

export const browseTasks = Effect.fnUntraced(function* (
  query: BrowseQuery
): Effect.fn.Return<ReadonlyArray<TaskSummary>, StoreError, Archive | TaskStore | Leases> {
  const rows = yield* (yield* Archive).browse(query)
  const open = rows.filter(hasWork)

  const pending = new Map<string, Pick<TaskSummary, "waits" | "cleanUp">>()
  yield* makeTaskReader(yield* TaskStore).each(
    open.map(({ id }) => id),
    {
      trim: { historyLength: 0, includeArtifacts: false },
      visit: (fold) => {
        pending.set(fold.view.id, pendingOf(fold))
        return true
      }
    }
  )

  const leases = yield* Leases
  const agents = [...new Set(open.flatMap((row) => (row.resumeVersion === undefined ? [] : row.scope.agent)))]
  const dueBy = yield* Clock.currentTimeMillis
  const stranded = new Set(
    leases.stranded && agents.length > 0 ? yield* leases.stranded({ agents, dueBy, limit: mostStranded }) : []
  )

  return yield* Effect.forEach(rows, (row): Effect.Effect<TaskSummary, StoreError, TaskStore> => {
    if (hasWork(row))
      return Effect.succeed({ ...row, ...pending.get(row.id), stranded: stranded.has(row.id) || undefined })
    if (row.state === "TASK_STATE_COMPLETED") return Effect.succeed(row)
    return Effect.map(gaveUpOf(row), (gaveUp) => ({ ...row, cleanUp: gaveUp && "gave up", gaveUp }))
  })
})
