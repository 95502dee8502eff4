import * as Effect from "effect/Effect"
import {
  type Archive,
  type IdRange,
  isBrowsed,
  isWithin,
  type LogTip,
  type Restoration,
  type ScannedTask
} from "../../ports/store/archive.ts"
import type { Commit } from "../../ports/store/task-store.ts"
import { firstPage, inOrder } from "./paging.ts"
import { keyId, type Tables } from "./tables.ts"

const tasksPerScan = 1024

export const makeArchive = (tables: Tables): Archive["Service"] => {
  /** The logs of tasks that are being imported, which the engine must not see until they are whole. */
  const rowless = new Map<string, Array<Commit>>()
  const tasksAfter = inOrder(tables.tasks)
  const keysAfter = inOrder(tables.keys)
  const logOf = (taskId: string) => tables.tasks.get(taskId)?.commits ?? rowless.get(taskId) ?? []
  const projectionsOf = (taskId: string) => {
    const task = tables.tasks.get(taskId)
    return { row: task?.row, snapshot: task?.snapshot }
  }
  const rows = () => Array.from(tables.tasks.values(), ({ row }) => row)
  const idsWithin = (range: IdRange) => [...tables.tasks.keys()].filter((id) => isWithin(range, id))

  const restore = ({ taskId, logEnd, commits, row, snapshot }: Restoration) => {
    if ((logOf(taskId).at(-1)?.version ?? 0) !== logEnd) return false
    const log = logOf(taskId)
    for (const commit of commits) log.push(commit)
    if (row === undefined) {
      const task = tables.tasks.get(taskId)
      if (task) tables.remove(task)
      rowless.set(taskId, log)
      return true
    }
    const task = tables.put(row)
    if (task.commits !== log) for (const commit of log) task.commits.push(commit)
    task.snapshot = snapshot
    rowless.delete(taskId)
    return true
  }

  const scan = (range: IdRange): Array<ScannedTask> => {
    const withRows = tasksAfter(range.after, tasksPerScan)
    const last = withRows[tasksPerScan - 1]?.row.id
    return [...withRows.map(({ row }) => row.id), ...rowless.keys()]
      .filter((taskId) => isWithin(range, taskId) && taskId <= (last ?? taskId))
      .sort()
      .map((taskId) => ({ taskId, ...projectionsOf(taskId), commits: [...logOf(taskId)] }))
  }

  const tipOf = (taskId: string): Array<[string, LogTip]> =>
    logOf(taskId)
      .slice(-1)
      .map(({ version, hash }) => [taskId, { version, hash, hasRow: tables.tasks.has(taskId) }])

  return {
    scan: (range) => Effect.sync(() => scan(range)),
    count: (range) => Effect.sync(() => idsWithin(range).length),
    idAtOffset: (range, offset) => Effect.sync(() => idsWithin(range).sort()[offset]),
    outline: (taskId) =>
      Effect.sync(() => {
        const last = logOf(taskId).at(-1)
        return last && { ...projectionsOf(taskId), logEnd: last.version }
      }),
    tips: (taskIds) => Effect.sync(() => new Map(taskIds.flatMap(tipOf))),
    restore: (restorations) => Effect.sync(() => restorations.map(restore)),
    browse: (query) =>
      Effect.sync(() => {
        const browsed = rows().filter((row) => isBrowsed(query, row))
        return firstPage(browsed.reverse(), (a, b) => (a.id < b.id ? 1 : -1), query.limit)
      }),
    countByState: (range) =>
      Effect.sync(() => {
        const counts: Record<string, number> = {}
        for (const { id, listed, state } of rows())
          if (listed && isWithin(range, id)) counts[state] = (counts[state] ?? 0) + 1
        return counts
      }),
    keys: (after, limit) => Effect.sync(() => keysAfter(after ? keyId(after.scope, after.key) : "", limit)),
    restoreKeys: (records) =>
      Effect.sync(() =>
        records.map((record) => {
          const id = keyId(record.scope, record.key)
          const holder = tables.keys.get(id)
          if (holder === undefined) tables.keys.set(id, record)
          return holder
        })
      )
  }
}
