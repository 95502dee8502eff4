import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Dialect, Insert } from "./dialect.ts"

const types: Record<string, string> = { id: "TEXT", text: "TEXT", int: "INTEGER" }

const FULL = 13
const IOERR = 10

/** Rows go in groups whose sizes are powers of two, so that a few prepared statements serve every batch. */
const insertRows = (sql: SqlClient, { table, rows, overwrite }: Insert) => {
  const tuple = `(${Object.keys(table.columns)
    .map(() => "?")
    .join()})`
  const onConflict = overwrite
    ? ` ON CONFLICT DO UPDATE SET ${overwrite.map((name) => `${name} = excluded.${name}`).join()}`
    : ""
  const statements = []
  for (let start = 0; start < rows.length;) {
    const size = Math.min(64, 2 ** Math.floor(Math.log2(rows.length - start)))
    const text = `INSERT INTO ${table.name} VALUES ${`${tuple},`.repeat(size - 1)}${tuple}${onConflict}`
    statements.push(sql.unsafe(text, rows.slice(start, (start += size)).flat()))
  }
  return statements
}

export const sqlite: Dialect = {
  writers: 1,
  create: ({ name, columns, primaryKey, indexes = {} }) => {
    const definitions = Object.entries(columns).map(
      ([column, type]) => `${column} ${types[type.replace("?", "")]}${type.endsWith("?") ? "" : " NOT NULL"}`
    )
    // Small rows are best kept in their key's tree; large ones would make that tree deep.
    const layout = Object.values(columns).includes("text") ? "STRICT" : "STRICT, WITHOUT ROWID"
    return [
      `CREATE TABLE ${name} (${definitions.join(", ")}, PRIMARY KEY (${primaryKey.join(", ")})) ${layout}`,
      ...Object.entries(indexes).map(
        ([index, { columns, onlyWith }]) =>
          `CREATE INDEX ${name}_${index} ON ${name} (${columns.join(", ")})${onlyWith ? ` WHERE ${onlyWith} IS NOT NULL` : ""}`
      )
    ]
  },
  tableNames: (sql) =>
    Effect.map(sql<{ name: string }>`SELECT name FROM sqlite_schema WHERE type = 'table'`, (rows) =>
      rows.map(({ name }) => name)
    ),
  insert: (sql, inserts) =>
    Effect.all(
      inserts.flatMap((insert) => insertRows(sql, insert)),
      { discard: true }
    ),
  among: (sql, column, values) =>
    values.length === 1
      ? sql`${sql.literal(column)} = ${values[0]}`
      : sql`${sql.literal(column)} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`,
  // A write transaction has the whole database to itself.
  forUpdate: "",
  now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
  isTransient: ({ isRetryable, reason: { cause } }) =>
    isRetryable ||
    (Predicate.hasProperty(cause, "errcode") && [FULL, IOERR].includes(Number(cause.errcode) & 0xff))
}
