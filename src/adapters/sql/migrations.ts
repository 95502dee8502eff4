/** Bringing a database to this release's schema, or refusing it untouched. */
import * as Effect from "effect/Effect"
import type { Database } from "./database.ts"
import type { Table } from "./dialect.ts"
import { refusal } from "./failures.ts"
import { allTables } from "./ports.ts"
import type { Int } from "./tables.ts"

const schemaVersion = 1

const migrationsTable = (prefix: string): Table => ({
  name: `${prefix}migrations`,
  columns: { migration_id: "int" },
  primaryKey: ["migration_id"]
})

/** `foreign`: it has tables, none of them ours. Fails for a database that this release must not use. */
export const inspect = Effect.fnUntraced(function* (db: Database) {
  const migrations = migrationsTable(db.prefix)
  const tables = allTables(db.prefix)
  const tableNames = db.run(db.dialect.tableNames(db.sql))
  const names = yield* tableNames
  if (!names.includes(migrations.name)) {
    const clash = tables.find(({ name }) => names.includes(name))
    if (clash)
      return yield* refusal(`its table ${clash.name} belongs to something else: choose another table prefix`)
    return names.length === 0 ? "empty" : "foreign"
  }
  const [row] = yield* db.run(
    db.sql<{ latest: Int | null }>`SELECT MAX(migration_id) AS latest FROM ${db.from(migrations)}`
  )
  const version = Number(row?.latest ?? 0)
  if (version > schemaVersion) {
    return yield* refusal(
      `it has format ${version}, and this release reads up to ${schemaVersion}: upgrade a2a-ledger`
    )
  }
  if (version < schemaVersion) return "outdated"
  // Another node may have finished since the first look.
  const namesNow = yield* tableNames
  const lost = tables.find(({ name }) => !namesNow.includes(name))
  return lost ? yield* refusal(`its table ${lost.name} is missing: restore it from a backup`) : "current"
})

const execute = ({ sql }: Database, statements: ReadonlyArray<string>) =>
  Effect.forEach(statements, (text) => sql.unsafe(text).unprepared, { discard: true })

/** Takes back what strangers have been granted. A restore, or a grant on a whole schema, can open the tables again. */
export const closeTables = Effect.fnUntraced(function* (db: Database) {
  const { closing, schemaLock = "" } = db.dialect
  const statements = closing
    ? yield* db.run(closing(db.sql, [migrationsTable(db.prefix), ...allTables(db.prefix)]))
    : []
  if (statements.length > 0) yield* db.transaction(execute(db, [schemaLock, ...statements]), 3)
})

/**
 * MySQL commits each CREATE by itself. So the table that marks the others as ours comes first and its row last,
 * and every statement can be repeated: by a node that starts at the same time, or after a crash halfway.
 */
export const migrate = (db: Database) => {
  const { dialect, prefix } = db
  const migrations = migrationsTable(prefix)
  const statements = [
    ...(dialect.schemaLock ? [dialect.schemaLock] : []),
    ...[migrations, ...allTables(prefix)].flatMap(dialect.create),
    `INSERT INTO ${migrations.name} VALUES (${schemaVersion}) ${dialect.overwriting(migrations, migrations.primaryKey)}`
  ]
  return db
    .transaction(Effect.andThen(execute(db, statements), closeTables(db)), 3)
    .pipe(Effect.mapError((error) => refusal(`its tables could not be created: ${error.message}`)))
}
