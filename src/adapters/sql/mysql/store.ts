/** The MySQL and MariaDB store as a layer. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import { SqlClient } from "effect/sql/SqlClient"
import type { FullStorage } from "../../../ports/store/storage.ts"
import { StoreError } from "../../../ports/store/task-store.ts"
import { layerPolling } from "../../../ports/store/wakeups.ts"
import { describe, refusal } from "../failures.ts"
import { makeSqlStore, orCannotUse, type SqlStoreOptions } from "../store.ts"
import type { Int } from "../tables.ts"
import type { ServerOptions } from "../url.ts"
import { connect } from "./connect.ts"
import { mysql } from "./dialect.ts"

/** Which server and database to use, and how to open its tables. */
export interface MysqlOptions extends SqlStoreOptions, ServerOptions {}

const dialectOfServer = Effect.gen(function* () {
  const sql = (yield* SqlClient).withoutTransforms()
  const [server] = yield* Effect.mapError(
    sql<{ name: string; packet: Int; charset: string; autocommit: Int }>`
      SELECT collation_name AS name, @@max_allowed_packet AS packet, @@character_set_results AS charset,
        @@autocommit + 0 AS autocommit
      FROM information_schema.collations WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')
      ORDER BY name DESC`,
    (error) => new StoreError({ kind: "unavailable", message: describe(error) })
  )
  if (server === undefined) return yield* refusal("it is too old: use MySQL 8.0.17, MariaDB 10.6 or later")
  if (server.charset !== "utf8mb4")
    return yield* refusal(`the connection's character set is ${server.charset}, and tasks need utf8mb4`)
  // A read would leave a transaction open on its connection, and later reads there would not see new commits.
  if (Number(server.autocommit) !== 1)
    return yield* refusal("its connections start with autocommit=0, and the store needs autocommit=1")
  return mysql({ collation: server.name, maxAllowedPacket: Number(server.packet) })
})

/** The store on an app's own MySQL `SqlClient`, beside the app's tables. */
export const layerFromClient = (
  options: SqlStoreOptions = {}
): Layer.Layer<FullStorage, StoreError, SqlClient> =>
  Layer.merge(
    Layer.effectContext(Effect.flatMap(dialectOfServer, (dialect) => makeSqlStore(dialect, options))),
    layerPolling()
  )

/**
 * The store on a pool of its own. `?ssl-mode=REQUIRED` in the URL insists on TLS, with the host's name checked.
 *
 * @example
 * import * as MysqlStore from "a2a-ledger/mysql"
 *
 * const store = MysqlStore.layer({ url: "mysql://app@db.internal/agents" })
 */
export const layer = (options: MysqlOptions): Layer.Layer<FullStorage, StoreError> =>
  layerFromClient(options).pipe(
    Layer.provide(Layer.effect(SqlClient, connect(options))),
    Layer.provide(Reactivity.layer),
    orCannotUse("the MySQL database")
  )
