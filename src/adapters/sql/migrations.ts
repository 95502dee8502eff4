/** Bringing a database to this release's schema, or refusing it untouched. */
import * as Effect from "effect/Effect"
import * as Migrator from "effect/sql/Migrator"
import { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "../../ports/task-store.ts"
import type { Database } from "./database.ts"
import { allTables } from "./ports.ts"

const schemaVersion = 1

const migrations = ({ sql, dialect, prefix }: Database) => ({
  "1_create_tables": Effect.forEach(allTables(prefix).flatMap(dialect.create), (text) => sql.unsafe(text), {
    discard: true
  })
})

export const refusal = (message: string) => new StoreError({ kind: "rejected", message })

/** `foreign`: it has tables, none of them ours. Fails for a database that this release must not use. */
export const inspect = Effect.fnUntraced(function* (db: Database) {
  const { sql, prefix } = db
  const names = yield* db.run(db.dialect.tableNames(sql))
  if (!names.includes(`${prefix}migrations`)) {
    const clash = allTables(prefix).find(({ name }) => names.includes(name))
    if (clash)
      return yield* refusal(`its table ${clash.name} belongs to something else: choose another table prefix`)
    return names.length === 0 ? "empty" : "foreign"
  }
  const [row] = yield* db.run(
    sql<{
      latest: number | null
    }>`SELECT MAX(migration_id) AS latest FROM ${sql.literal(`${prefix}migrations`)}`
  )
  const version = Number(row?.latest ?? 0)
  if (version > schemaVersion) {
    return yield* refusal(
      `it has format ${version}, and this release reads up to ${schemaVersion}: upgrade a2a-ledger`
    )
  }
  return version === schemaVersion ? "current" : "outdated"
})

export const migrate = (db: Database) =>
  Migrator.make({})({ loader: Migrator.fromRecord(migrations(db)), table: `${db.prefix}migrations` }).pipe(
    Effect.provideService(SqlClient, db.sql),
    Effect.mapError((error) => refusal(`its tables could not be created: ${error.message}`))
  )
