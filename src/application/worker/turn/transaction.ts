/** The work of a transactional step: the app's own writes and the step's record commit together, or not at all. */
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { Recorded } from "../../../domain/task/commands.ts"
import { type AppDatabase, type Query, QueryError } from "../../../ports/store/app-database.ts"
import { StoreError } from "../../../ports/store/task-store.ts"
import { failOnAbort } from "../../../support/interruption.ts"
import { Misuse, type RunHost } from "./run.ts"

/** A transaction that the database cuts off is begun again, but one that is too slow must not be for ever. */
const mostRuns = 3

const rolledBack = new StoreError({ kind: "rejected", message: "The step's work failed" })

/** Throws if code with these services may not do `what` now. */
export const checkOutsideTransaction = (
  { database }: RunHost,
  services: Context.Context<never>,
  what: string
) => {
  if (database?.isInTransaction(services))
    throw new Misuse(
      `${what} is inside a database transaction, which its record cannot join: use turn.transaction`
    )
}

/** Throws if the step could not keep its promise here. */
export const sharedDatabase = ({ database }: RunHost, services: Context.Context<never>, name: string) => {
  if (database === undefined) throw new Misuse(`The transaction "${name}" needs a SQL store`)
  if (!database.isSharedBy(services))
    throw new Misuse(
      `The transaction "${name}" has another SqlClient than the store: use the store's layerFromClient`
    )
  return database
}

/** Succeeds once the log has the record that `work` gives. It fails as `work` does, with nothing written. */
export const transact = (
  host: RunHost,
  database: AppDatabase["Service"],
  signal: AbortSignal,
  work: (query: Query) => Effect.Effect<Recorded, unknown>
): Effect.Effect<void, unknown> =>
  Effect.contextWith((services: Context.Context<never>) => {
    const failed = Deferred.makeUnsafe<never, unknown>()
    let runs = 0
    const run = Effect.suspend(() =>
      ++runs > mostRuns
        ? Effect.fail(
            new QueryError({ message: `The transaction was cut off ${mostRuns} times: it may be too slow` })
          )
        : database.join((query) => Effect.raceFirst(failOnAbort(signal), work(query)))
    )
    const prepare = Effect.catchCause(Effect.provideContext(run, services), (cause) =>
      Effect.andThen(Deferred.done(failed, Exit.failCause(cause)), Effect.fail(rolledBack))
    )
    return Effect.flatMap(host.transact(prepare), (result) => {
      if (Result.isSuccess(result)) return Effect.void
      if (result.failure._tag !== "StoreError") return Effect.interrupt
      return result.failure === rolledBack ? Deferred.await(failed) : Effect.fail(result.failure)
    })
  })
