/** A batch of whole tasks from three reads of a key range, one for each table. */
import * as Effect from "effect/Effect"
import type { IdRange, ScannedTask, StoredRow } from "../../../ports/store/archive.ts"
import type { Commit, Snapshot } from "../../../ports/store/task-store.ts"
import type { Database } from "../database.ts"
import { taskTables } from "../tables.ts"
import { rowColumns, rowReader, type Values } from "./rows.ts"

// Together they bound a batch in bytes, whatever the tasks hold.
const rowsPerRead = 512
const largestBody = 32 * 1024

interface Gathered {
  readonly taskId: string
  row: StoredRow | undefined
  snapshot: Snapshot | undefined
  commits: Array<Commit> | undefined
}

export const within = ({ sql }: Database, column: string, { after, before }: IdRange) => {
  const id = sql.literal(column)
  return before === undefined ? sql`${id} > ${after}` : sql`${id} > ${after} AND ${id} < ${before}`
}

// Not every driver can bind an offset.
export const idAtOffset = (db: Database, range: IdRange, offset: number) =>
  Effect.map(
    db.sql<{ id: string }>`
      SELECT id FROM ${db.from(taskTables(db.prefix).tasks)} WHERE ${within(db, "id", range)}
      ORDER BY id LIMIT 1 OFFSET ${db.sql.literal(offset.toFixed())}`,
    ([row]) => row?.id
  )

const lastIdIfFull = (rows: ReadonlyArray<Values>) => {
  const last = rows[rowsPerRead - 1]
  return last && String(last[0])
}

const gather = (
  commits: ReadonlyArray<Values>,
  rows: ReadonlyArray<Values>,
  snapshots: ReadonlyArray<Values>
) => {
  const tasks = new Map<unknown, Gathered>()
  const taskOf = (id: unknown) => {
    let task = tasks.get(id)
    if (task === undefined)
      tasks.set(id, (task = { taskId: String(id), row: undefined, snapshot: undefined, commits: [] }))
    return task
  }
  const readRow = rowReader()
  for (const values of rows) taskOf(values[0]).row = readRow(values)
  for (const [id, version, after, generation, hash, body] of commits) {
    const task = taskOf(id)
    if (typeof body !== "string") task.commits = undefined
    else {
      task.commits?.push({
        after: Number(after),
        version: Number(version),
        generation: Number(generation),
        hash: String(hash),
        body
      })
    }
  }
  for (const [id, version, body] of snapshots) {
    const task = taskOf(id)
    if (typeof body !== "string") task.commits = undefined
    else task.snapshot = { version: Number(version), body }
  }
  return tasks
}

export const makeScan = (db: Database) => {
  const { sql } = db
  const tables = taskTables(db.prefix)
  const smallBody = sql.literal(`CASE WHEN OCTET_LENGTH(body) <= ${largestBody} THEN body END`)
  const limit = db.limit(rowsPerRead)

  return Effect.fnUntraced(function* (range: IdRange) {
    // Each read stops where an earlier one was cut off.
    let last: string | undefined
    const inBatch = (column: string) =>
      last === undefined
        ? within(db, column, range)
        : sql`${within(db, column, { after: range.after })} AND ${sql.literal(column)} <= ${last}`

    const commits = yield* sql`
      SELECT task_id, version, after_version, generation, hash, ${smallBody} FROM ${db.from(tables.commits)}
      WHERE ${inBatch("task_id")} ORDER BY task_id, version ${limit}`.values
    const cutLog = (last = lastIdIfFull(commits))
    const rows = yield* sql`
      SELECT ${db.columns(tables.tasks, rowColumns)} FROM ${db.from(tables.tasks)}
      WHERE ${inBatch("id")} ORDER BY id ${limit}`.values
    last = lastIdIfFull(rows) ?? last
    const snapshots = yield* sql`
      SELECT task_id, version, ${smallBody} FROM ${db.from(tables.snapshots)}
      WHERE ${inBatch("task_id")} ORDER BY task_id ${limit}`.values
    const end = lastIdIfFull(snapshots) ?? last

    const tasks = [...gather(commits, rows, snapshots).values()]
      .filter(({ taskId }) => end === undefined || taskId <= end)
      .sort((a, b) => (a.taskId < b.taskId ? -1 : 1))
    const final = tasks.at(-1)
    if (final !== undefined && final.taskId === cutLog) {
      // It starts the next batch, unless it has filled this one alone.
      if (tasks.length > 1) tasks.pop()
      else final.commits = undefined
    }
    return tasks satisfies ReadonlyArray<ScannedTask>
  })
}
