/** The PostgreSQL store: `a2a-ledger/postgres`. It needs the package `@effect/sql-pg`. */
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import { describe, refusal } from "./adapters/sql/failures.ts"
import { portsOf } from "./adapters/sql/ports.ts"
import { makeWakeups } from "./adapters/sql/postgres/wakeups.ts"
import { postgres } from "./adapters/sql/postgres/dialect.ts"
import { databaseOf, openDatabase, orCannotUse, type SqlStoreOptions } from "./adapters/sql/store.ts"
import { parseUrl, type ServerOptions } from "./adapters/sql/url.ts"
import type { FullStorage } from "./ports/store/storage.ts"
import type { StoreError } from "./ports/store/task-store.ts"
import { layerPolling, Wakeups } from "./ports/store/wakeups.ts"

export interface PostgresClientOptions extends SqlStoreOptions {
  /** Connections go through a transaction pooler, so nothing may rest on a session: nodes poll, and do not LISTEN. */
  readonly pooler?: boolean | undefined
}

export interface PostgresOptions extends PostgresClientOptions, ServerOptions {}

/** The store on an app's own `PgClient`, beside the app's tables. One connection of its pool listens for hints. */
export const layerFromClient = (
  options: PostgresClientOptions = {}
): Layer.Layer<FullStorage, StoreError, PgClient.PgClient> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const client = yield* PgClient.PgClient
      const { maxMessageSize = 16 * 2 ** 20, prepare } = client.config
      const dialect = postgres(maxMessageSize)
      const withClient = Effect.provideService(SqlClient, client)

      const { run, sql } = yield* withClient(databaseOf(dialect, options))
      const [server] = yield* run(sql<{ server_encoding: string }>`SHOW server_encoding`)
      if (server?.server_encoding !== "UTF8")
        return yield* refusal(`its encoding is ${server?.server_encoding}, and tasks need UTF8`)

      const db = yield* withClient(openDatabase(dialect, options))
      const canListen = !(options.pooler ?? prepare === false) && (yield* client.poolStats).max > 1
      const wakeups = canListen
        ? Context.make(Wakeups, yield* makeWakeups(client, db))
        : yield* Layer.build(layerPolling())
      return Context.merge(portsOf(db), wakeups)
    })
  )

/**
 * A prepared statement keeps its plan, and one made while a table was small would scan it when it is large.
 * Every query here has its index, so the planner is left no other choice and need not plan twice.
 */
const indexesOnly = {
  plan_cache_mode: "force_generic_plan",
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_hashjoin: "off",
  enable_mergejoin: "off",
  enable_material: "off",
  jit: "off"
}

/** The store on a pool of its own. `?pooler=true` in the URL sets `pooler`, and PgBouncer is recognised without. */
export const layer = (options: PostgresOptions): Layer.Layer<FullStorage, StoreError> => {
  const connect = (url: URL, pooler: boolean) =>
    PgClient.make({
      url: Redacted.make(url.href),
      applicationName: url.searchParams.get("application_name") ?? "a2a-ledger",
      maxConnections: options.maxConnections,
      maxMessageSize: 2 ** 30,
      keepAlive: "10 seconds",
      prepare: !pooler,
      startupParameters: pooler ? {} : indexesOnly
    })
  const client = Effect.flatMap(parseUrl(options.url), (url) =>
    (options.pooler ?? url.searchParams.get("pooler") === "true")
      ? connect(url, true)
      : connect(url, false).pipe(
          Effect.tap((sql) => sql`SELECT 1`),
          Effect.catchIf(
            (error) => describe(error).includes("unsupported startup parameter"),
            () => connect(url, true)
          )
        )
  )
  return layerFromClient(options).pipe(
    Layer.provide(PgClient.layerFrom(client)),
    orCannotUse("the PostgreSQL database")
  )
}
