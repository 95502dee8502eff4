/** A SQL client with its dialect, and the ways to run statements on it: each bounded in time, and failing as a store. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { StoreError } from "../../ports/store/task-store.ts"
import type { Dialect, Table, TimeLimits } from "./dialect.ts"
import { describe, isBrokenOff, lostARace, storeErrorOf } from "./failures.ts"

type Statements<A> = Effect.Effect<A, SqlError | StoreError>

export interface Database {
  readonly sql: SqlClient
  /** The same client as the app has it, with whatever it does to names. */
  readonly client: SqlClient
  readonly dialect: Dialect
  readonly tablePrefix: string
  /** What every table's name begins with in a statement: the schema, where there is one, and the table prefix. */
  readonly prefix: string
  /** The tables are of format 1, and opened only to be read. */
  readonly isFormat1: boolean
  /** A list to select: all of a table's columns, unless named. One that the database's format lacks is null. */
  readonly columns: (table: Table, names?: ReadonlyArray<string>, alias?: string) => Fragment
  readonly from: (table: Table) => Fragment
  /** `column IN (values)`, for any number of values. */
  readonly among: (column: string, values: ReadonlyArray<string>) => Fragment
  readonly limit: (count: number) => Fragment
  readonly timeLimits: () => TimeLimits
  /** Shortens the limits to suit a lease, down to a second: within less, a busy node would be taken for a frozen one. */
  readonly keepLimitsWithin: (leaseMillis: number) => void
  /** For a read, or a write that is harmless to repeat. */
  readonly run: <A>(statements: Statements<A>) => Effect.Effect<A, StoreError>
  /** Joins a transaction of this store's. `races`: how often to start again after losing to a concurrent one. */
  readonly transaction: <A>(body: Statements<A>, races?: number) => Effect.Effect<A, StoreError>
  /** Inside `transaction`: calls back once it has committed. */
  readonly afterCommit: (call: () => void) => Effect.Effect<void>
  /** Tries one statement that commits by itself. False, with nothing written, after a lost race or in a transaction. */
  readonly atOnce: (
    statement: (onSend: () => void) => Effect.Effect<boolean, SqlError>
  ) => Effect.Effect<boolean, StoreError>
}

/** Set inside a store's own transactions, to tell them from an app's on the same client. */
const OwnTransaction = Context.Reference<{ sql?: SqlClient; afterCommit: Array<() => void> }>(
  "a2a-ledger/OwnTransaction",
  { defaultValue: () => ({ afterCommit: [] }) }
)

/** A waiter outlasts a frozen holder, and both are done before the holder's lease runs out. */
const limitsWithin = (leaseMillis: number): TimeLimits => ({
  idleMillis: Math.ceil(leaseMillis / 2),
  lockMillis: Math.ceil(leaseMillis * 0.75)
})

export const columnsWithout =
  (
    sql: SqlClient,
    missing: ReadonlyArray<{ readonly table: Table; readonly column: string }>
  ): Database["columns"] =>
  ({ name, columns }, names = Object.keys(columns), alias) => {
    const isMissing = (wanted: string) =>
      missing.some(({ table, column }) => table.name === name && column === wanted)
    return sql.literal(
      names
        .map((column) => (isMissing(column) ? `NULL AS ${column}` : alias ? `${alias}.${column}` : column))
        .join()
    )
  }

export const makeDatabase = (
  client: SqlClient,
  dialect: Dialect,
  tablePrefix: string,
  timeoutMillis: number
): Database => {
  const sql = client.withoutTransforms()
  const withoutAppTransaction = Context.omit(sql.transactionService)
  // A longer lease gains nothing from longer limits.
  let shortestLease = 8_000

  const classify = <A>(statements: Statements<A>, isCommitting = () => false) =>
    Effect.catchCause(statements, (cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : Effect.fail(storeErrorOf(dialect, Cause.squash(cause), isCommitting()))
    )

  // Not `Effect.timeout`: that would wait for the driver to cancel the statement, on a server that does not answer.
  const inTime = <A>(statements: Statements<A>, isCommitting = () => false) =>
    Effect.contextWith((context: Context.Context<never>) =>
      Effect.callback<A, StoreError>((resume) => {
        const fiber = Effect.runForkWith(withoutAppTransaction(context))(
          Effect.withTracerEnabled(classify(statements, isCommitting), false)
        )
        const timer = setTimeout(() => {
          const message = `no answer from the database in ${timeoutMillis} ms`
          resume(Effect.fail(new StoreError({ kind: isCommitting() ? "in-doubt" : "unavailable", message })))
          fiber.interruptUnsafe()
        }, timeoutMillis)
        fiber.addObserver((exit) => {
          clearTimeout(timer)
          resume(exit)
        })
        return Effect.sync(() => fiber.interruptUnsafe())
      })
    )

  const ifInTransaction = <A>(inside: () => Statements<A>, outside: () => Effect.Effect<A, StoreError>) =>
    Effect.withFiber((fiber) => {
      if (fiber.getRef(OwnTransaction).sql !== sql) return outside()
      // Only whoever began the transaction can start it again.
      return classify(
        Effect.catchIf(inside(), lostARace, (cause) =>
          Effect.fail(new StoreError({ kind: "unavailable", message: describe(cause), cause }))
        )
      )
    })

  const transaction: Database["transaction"] = (body, races = 0) =>
    ifInTransaction(
      () => body,
      () => {
        let isCommitting = false
        const once = Effect.suspend(() => {
          isCommitting = false
          const afterCommit: Array<() => void> = []
          const owned = body.pipe(
            Effect.provideService(OwnTransaction, { sql, afterCommit }),
            Effect.tap(() => Effect.sync(() => (isCommitting = true)))
          )
          return Effect.tap(dialect.transaction(sql, limitsWithin(shortestLease), owned), () =>
            Effect.sync(() => afterCommit.forEach((call) => call()))
          )
        })
        // The server cuts off a transaction whose node has stalled, which says nothing against a second try.
        const wasCutOff = (error: unknown) => !isCommitting && isBrokenOff(dialect, error)
        const attempts = once.pipe(
          Effect.retry({ times: Math.min(races, 1), while: wasCutOff }),
          Effect.retry({ times: races, while: lostARace })
        )
        return inTime(attempts, () => isCommitting)
      }
    )

  const atOnce: Database["atOnce"] = (statement) =>
    ifInTransaction(
      () => Effect.succeed(false),
      () => {
        let wasSent = false
        const sent = statement(() => (wasSent = true))
        return inTime(
          Effect.catchIf(sent, lostARace, () => Effect.succeed(false)),
          () => wasSent
        )
      }
    )

  return {
    sql,
    client,
    dialect,
    tablePrefix,
    prefix: (dialect.qualifier ?? "") + tablePrefix,
    isFormat1: false,
    columns: columnsWithout(sql, []),
    from: (table) => sql.literal(table.name),
    among: (column, values) =>
      values.length === 1 ? sql`${sql.literal(column)} = ${values[0]}` : dialect.among(sql, column, values),
    // As text, since MySQL's driver sends every number as a double, which LIMIT refuses.
    limit: (count) => sql`LIMIT ${String(count)}`,
    timeLimits: () => limitsWithin(shortestLease),
    keepLimitsWithin: (leaseMillis) => {
      shortestLease = Math.min(shortestLease, Math.max(leaseMillis, 1_000))
    },
    run: (statements) =>
      ifInTransaction(
        () => statements,
        () => inTime(statements)
      ),
    transaction,
    afterCommit: (call) =>
      Effect.withFiberSucceed((fiber) => void fiber.getRef(OwnTransaction).afterCommit.push(call)),
    atOnce
  }
}
