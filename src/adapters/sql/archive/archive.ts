import * as Effect from "effect/Effect"
import type { Archive, BrowseQuery, TaskOutline } from "../../../ports/store/archive.ts"
import type { Database } from "../database.ts"
import { withMigratedRows } from "../format-1.ts"
import { makeKeys } from "../key-rows.ts"
import { type Int, taskTables } from "../tables.ts"
import { makeRestore } from "./restore.ts"
import { rowColumns, rowReader, type Values } from "./rows.ts"
import { idAtOffset, makeScan, within } from "./scan.ts"

const outlineOf = (values: Values): TaskOutline | undefined => {
  const [snapshotVersion, body, logEnd] = values.slice(rowColumns.length)
  const row = values[0] === null ? undefined : rowReader()(values)
  const snapshot = typeof body === "string" ? { version: Number(snapshotVersion), body } : undefined
  return row || snapshot || logEnd !== null ? { row, snapshot, logEnd: Number(logEnd) } : undefined
}

export const makeArchive = (db: Database): Archive["Service"] => {
  const { sql } = db
  const tables = taskTables(db.prefix)
  const tasks = db.from(tables.tasks)
  const columns = db.columns(tables.tasks, rowColumns, "t")
  const scan = makeScan(db)

  // One statement is of one instant on every database.
  const outline = (taskId: string) =>
    sql`
      SELECT ${columns}, s.version AS snapshot_version, s.body, ends.log_end
      FROM (SELECT MAX(version) AS log_end FROM ${db.from(tables.commits)} WHERE task_id = ${taskId}) ends
      LEFT JOIN ${tasks} t ON t.id = ${taskId}
      LEFT JOIN ${db.from(tables.snapshots)} s ON s.task_id = ${taskId}`.values

  // Walks the primary key backwards, so the write path needs no index for it.
  const browse = (query: BrowseQuery) => {
    const { state, agent, tenant, owner, contextId, idPrefix = "", idSuffix = "", before, limit } = query
    const equal = Object.entries({ state, agent, tenant, owner, context_id: contextId }).flatMap(
      ([column, value]) => (value === undefined ? [] : [sql`${sql.literal(column)} = ${value}`])
    )
    const filters = sql.and([
      ...(idPrefix === "" ? [] : [sql`id >= ${idPrefix} AND id < ${`${idPrefix}~`}`]),
      ...(idSuffix === "" ? [] : [sql`id LIKE ${`%${idSuffix.replace(/[!%_]/g, "!$&")}`} ESCAPE '!'`]),
      ...(before === undefined ? [] : [sql`id < ${before}`]),
      ...equal
    ])
    return sql`SELECT ${columns} FROM ${tasks} t WHERE ${filters} ORDER BY id DESC ${db.limit(limit)}`.values
  }

  const archive: Archive["Service"] = {
    ...makeRestore(db),
    ...makeKeys(db),
    scan: (range) => db.run(scan(range)),
    count: (range) =>
      db
        .run(sql<{ total: Int }>`SELECT COUNT(*) AS total FROM ${tasks} WHERE ${within(db, "id", range)}`)
        .pipe(Effect.map(([counted]) => Number(counted?.total))),
    countByState: (range) =>
      db
        .run(sql<{ state: string; total: Int }>`
        SELECT state, COUNT(*) AS total FROM ${tasks}
        WHERE listed = 1 AND ${within(db, "id", range)} GROUP BY state`)
        .pipe(
          Effect.map((rows) => Object.fromEntries(rows.map(({ state, total }) => [state, Number(total)])))
        ),
    idAtOffset: (range, offset) => db.run(idAtOffset(db, range, offset)),
    outline: (taskId) => Effect.map(db.run(outline(taskId)), ([values]) => values && outlineOf(values)),
    browse: (query) => Effect.map(db.run(browse(query)), (rows) => rows.map(rowReader()))
  }
  return db.isFormat1 ? withMigratedRows(db, archive) : archive
}
