/** Holding one of a server's connections for several statements. */
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"

export const onOneConnection = <A, E>(sql: SqlClient, effect: Effect.Effect<A, E>) =>
  Effect.scoped(
    Effect.flatMap(sql.reserve, (connection) =>
      Effect.provideService(effect, sql.transactionService, [connection, 0])
    )
  )

type Control = Effect.Effect<unknown, SqlError>

/**
 * Unlike `withTransaction`, this lets a dialect send its settings along with the controls, and can give up on a
 * COMMIT that hangs. A rollback fails only on a broken connection, which has rolled back by itself.
 */
export const between = <A, E>(
  sql: SqlClient,
  { begin, commit, rollback }: Record<"begin" | "commit" | "rollback", Control>,
  body: Effect.Effect<A, E>
): Effect.Effect<A, E | SqlError> =>
  onOneConnection(
    sql,
    Effect.onError(Effect.tap(Effect.andThen(begin, body), commit), () =>
      Effect.ignore(Effect.timeout(Effect.interruptible(rollback), "5 seconds"))
    )
  )
