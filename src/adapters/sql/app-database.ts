import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import { type AppDatabase, type Query, QueryError, type Row } from "../../ports/store/app-database.ts"
import { describe } from "./failures.ts"

const hasTransaction = (services: Context.Context<never>, client: SqlClient | undefined) =>
  client !== undefined && Context.getOrUndefined(services, client.transactionService) !== undefined

export const makeAppDatabase = (client: SqlClient): AppDatabase["Service"] => ({
  isInTransaction: (services) =>
    hasTransaction(services, client) || hasTransaction(services, Context.getOrUndefined(services, SqlClient)),
  isSharedBy: (services) =>
    (Context.getOrUndefined(services, SqlClient) ?? client).transactionService === client.transactionService,
  join: (work) =>
    Effect.contextWith((transaction: Context.Context<never>) => {
      let isOpen = true
      // A promise may outlive its step, and by then the connection is somebody else's.
      const query: Query = (text, values) =>
        Effect.suspend(() =>
          isOpen
            ? Effect.mapError(
                Effect.provideContext(client.unsafe<Row>(text, values), transaction),
                (cause) => new QueryError({ message: describe(cause), cause: cause.reason.cause })
              )
            : Effect.fail(new QueryError({ message: "The transaction has ended" }))
        )
      return Effect.ensuring(
        Effect.provideService(work(query), SqlClient, client),
        Effect.sync(() => (isOpen = false))
      )
    })
})
