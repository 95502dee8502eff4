/** Opening the store on any SQL database. */
import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import { makeDatabase } from "./database.ts"
import type { Dialect } from "./dialect.ts"
import { inspect, migrate, refusal } from "./migrations.ts"
import { portsOf } from "./ports.ts"

export interface SqlStoreOptions {
  /** Put before each table's name. `a2a_` unless given. */
  readonly tablePrefix?: string | undefined
  /** `create`, the default, makes and migrates the tables. The others need them as they are; `read` never writes. */
  readonly access?: "create" | "write" | "read" | undefined
}

export const databaseOf = Effect.fnUntraced(function* (
  dialect: Dialect,
  { tablePrefix = "a2a_" }: SqlStoreOptions
) {
  if (!/^[a-z_][a-z0-9_]{0,29}$/.test(tablePrefix)) {
    return yield* refusal("a table prefix is up to 30 lower-case letters, digits and underscores")
  }
  return makeDatabase(yield* SqlClient, dialect, tablePrefix)
})

export const makeSqlStore = Effect.fnUntraced(function* (dialect: Dialect, options: SqlStoreOptions) {
  const db = yield* databaseOf(dialect, options)
  if ((yield* inspect(db)) !== "current") {
    if ((options.access ?? "create") !== "create") return yield* refusal("it holds no a2a-ledger tables")
    yield* migrate(db)
  }
  return portsOf(db)
})
