/** A SQL client with its dialect, and the one way in which its failures become a store's. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { SqlClient } from "effect/sql/SqlClient"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { StoreError } from "../../ports/task-store.ts"
import type { Dialect, Table } from "./dialect.ts"

/** The driver's own words, which say more than the wrapper's. */
export const describe = ({ message, reason: { cause } }: SqlError) =>
  (cause instanceof Error && cause.message) || message

const lostARace = ({ reason: { _tag } }: SqlError) =>
  _tag === "DeadlockError" || _tag === "SerializationError" || _tag === "UniqueViolation"

export const makeDatabase = (client: SqlClient, dialect: Dialect, prefix: string) => {
  const sql = client.withoutTransforms()

  const failure = (error: SqlError, wasCommitting: boolean) =>
    new StoreError({
      kind: wasCommitting ? "in-doubt" : dialect.isTransient(error) ? "unavailable" : "rejected",
      message: describe(error),
      cause: error
    })

  // The client dies when a rollback fails, as one does on a broken connection.
  const classify = <A>(effect: Effect.Effect<A, SqlError | StoreError>, wasCommitting = () => false) =>
    Effect.catchCause(Effect.withTracerEnabled(effect, false), (cause) => {
      const error = Cause.squash(cause)
      if (isSqlError(error)) return Effect.fail(failure(error, wasCommitting()))
      if (error instanceof StoreError) return Effect.fail(error)
      return Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : Effect.fail(new StoreError({ kind: "rejected", message: String(error), cause: error }))
    })

  /** `races`: how often to start again after losing to a concurrent transaction. */
  const transaction = <A>(
    body: Effect.Effect<A, SqlError | StoreError>,
    races = 0
  ): Effect.Effect<A, StoreError> =>
    Effect.flatMap(Effect.serviceOption(sql.transactionService), (outer) => {
      if (Option.isSome(outer)) return classify(body)
      let committing = false
      const once = sql.withTransaction(Effect.tap(body, () => Effect.sync(() => (committing = true))))
      return classify(
        Effect.retry(once, {
          times: races,
          while: (error) => !committing && isSqlError(error) && lostARace(error)
        }),
        () => committing
      )
    })

  return {
    sql,
    dialect,
    prefix,
    from: (table: Table): Fragment => sql.literal(table.name),
    among: (column: string, values: ReadonlyArray<string>) => dialect.among(sql, column, values),
    limit: (count: number): Fragment => sql`LIMIT ${count}`,
    /** For a read, or a write that is harmless to repeat. */
    run: <A>(statements: Effect.Effect<A, SqlError>): Effect.Effect<A, StoreError> => classify(statements),
    transaction
  }
}

export type Database = ReturnType<typeof makeDatabase>
