/** Opening the store on any SQL database. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "../../ports/store/task-store.ts"
import { timerMillis } from "../../support/time.ts"
import { columnsWithout, type Database, makeDatabase } from "./database.ts"
import type { Dialect } from "./dialect.ts"
import { describe, refusal } from "./failures.ts"
import { closeTables, inspect, migrate, missingColumns, schemaFormat } from "./migrations.ts"
import { portsOf } from "./ports.ts"

export interface SqlStoreOptions {
  /** Put before each table's name. `a2a_` unless given. */
  readonly tablePrefix?: string | undefined
  /** `create`, the default, makes and migrates the tables. `write` needs them current, and `read` never writes. */
  readonly access?: "create" | "write" | "read" | undefined
  /** How long a query or transaction may take before the database counts as unavailable. 10 seconds unless given. */
  readonly queryTimeout?: Duration.Input | undefined
}

export const databaseOf = Effect.fnUntraced(function* (
  dialect: Dialect,
  { tablePrefix = "a2a_", queryTimeout = "10 seconds" }: SqlStoreOptions
) {
  if (!/^[a-z_][a-z0-9_]{0,29}$/.test(tablePrefix)) {
    return yield* refusal("a table prefix is up to 30 lower-case letters, digits and underscores")
  }
  const timeoutMillis = timerMillis(Duration.toMillis(queryTimeout))
  return makeDatabase(yield* SqlClient, dialect, tablePrefix, timeoutMillis)
})

/** The database, with this release's tables in it or, to be read, an earlier release's. */
export const openDatabase = Effect.fnUntraced(function* (
  dialect: Dialect,
  options: SqlStoreOptions
): Effect.fn.Return<Database, StoreError, SqlClient> {
  const { access = "create" } = options
  const db = yield* databaseOf(dialect, options)
  const { format } = yield* inspect(db)
  if (format >= schemaFormat) return access === "read" ? db : yield* Effect.as(closeTables(db), db)
  if (access === "create") return yield* Effect.as(migrate(db, format), db)
  if (format === 0) return yield* refusal("it holds no a2a-ledger tables")
  if (access === "write")
    return yield* refusal(`it has format ${format}: start a node of this release first, which migrates it`)
  return { ...db, isFormat1: format === 1, columns: columnsWithout(db.sql, yield* missingColumns(db)) }
})

export const makeSqlStore = (dialect: Dialect, options: SqlStoreOptions) =>
  Effect.map(openDatabase(dialect, options), portsOf)

/** Whatever stops a store from opening becomes one line. It has no cause, which might hold the password. */
export const orCannotUse =
  (database: string) =>
  <A, E, R>(layer: Layer.Layer<A, E, R>): Layer.Layer<A, StoreError, R> =>
    Layer.effectContext(
      Layer.build(layer).pipe(
        Effect.catchDefect((defect) => Effect.fail(refusal(describe(defect)))),
        Effect.mapError(
          (error) =>
            new StoreError({
              kind: error instanceof StoreError ? error.kind : "unavailable",
              message: `Cannot use ${database}: ${describe(error)}`
            })
        )
      )
    )
