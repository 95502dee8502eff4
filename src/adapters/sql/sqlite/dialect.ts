import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "../../../ports/store/task-store.ts"
import {
  addColumn,
  columnsOf,
  createIndexes,
  createTable,
  firstValues,
  insertInto,
  onConflictUpdate
} from "../clauses.ts"
import type { ColumnType, Dialect, Insert, Value } from "../dialect.ts"
import { detailOf } from "../failures.ts"

const FULL = 13
const IOERR = 10

const typeOf = (type: ColumnType) => (type === "int" ? "INTEGER" : "TEXT")

/** Rows go in groups whose sizes are powers of two, so that a few prepared statements serve every batch. */
export const insertStatements = ({ table, rows, overwrite }: Insert) => {
  const statements = []
  for (let start = 0; start < rows.length;) {
    const size = Math.min(64, 2 ** Math.floor(Math.log2(rows.length - start)))
    const values = new Array<Value>().concat(...rows.slice(start, (start += size)))
    const tuple = `(${"?,".repeat(values.length / size - 1)}?)`
    const onConflict = overwrite ? onConflictUpdate(table, overwrite) : ""
    statements.push([
      `${insertInto(table)} VALUES ${`${tuple},`.repeat(size - 1)}${tuple} ${onConflict}`,
      values
    ] as const)
  }
  return statements
}

/**
 * `secure_delete` would not do: it misses what was freed before, such as a snapshot that was replaced. So the file is
 * written anew, and then the write-ahead log is emptied, which waits for every reader of the old pages.
 */
const scrub = (sql: SqlClient) =>
  Effect.andThen(
    sql`VACUUM`.unprepared,
    sql<{ busy: number }>`PRAGMA wal_checkpoint(TRUNCATE)`.pipe(
      Effect.filterOrFail(
        ([checkpoint]) => Number(checkpoint?.busy) === 0,
        () =>
          new StoreError({
            kind: "unavailable",
            message: "The rows are deleted, but another connection keeps their old pages in use: erase again"
          })
      ),
      Effect.retry({ times: 5, schedule: Schedule.spaced(100) }),
      Effect.asVoid
    )
  )

export const sqlite: Dialect = {
  writers: 1,
  longestText: Infinity,
  create: (table) => {
    // Small rows are best kept in their key's tree; large ones would make that tree deep.
    const layout = columnsOf(table).some(({ type }) => type === "text") ? "STRICT" : "STRICT, WITHOUT ROWID"
    return [`${createTable(table, typeOf)} ${layout}`, ...createIndexes(table)]
  },
  addColumn: addColumn(typeOf),
  tableNames: (sql) => firstValues(sql`SELECT name FROM sqlite_schema WHERE type = 'table'`),
  columnNames: (sql, { name }) => firstValues(sql`SELECT name FROM pragma_table_info(${name})`),
  transaction: (sql, _, body) => sql.withTransaction(body),
  insert: (sql, inserts) =>
    Effect.forEach(inserts.flatMap(insertStatements), ([text, values]) => sql.unsafe(text, values), {
      discard: true
    }),
  overwriting: onConflictUpdate,
  among: (sql, column, values) =>
    sql`${sql.literal(column)} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`,
  lookUp: ({ name }, alias, condition) => `CROSS JOIN ${name} ${alias} ON ${condition}`,
  forUpdate: "",
  skipLocked: "",
  scrub,
  now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
  isTransient: (error) =>
    error.isRetryable || [FULL, IOERR].includes(Number(detailOf(error, "errcode")) & 0xff)
}
