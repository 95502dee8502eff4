/** A store on an app's own `SqlClient`. */
import * as MysqlClient from "@effect/sql-mysql2/MysqlClient"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Mysql from "../../src/mysql.ts"
import * as Postgres from "../../src/postgres.ts"
import * as Sqlite from "../../src/sqlite.ts"

export const onAppClient = (kind, url, config = {}) => {
  const [store, client] = {
    sqlite: [Sqlite, SqliteClient],
    postgres: [Postgres, PgClient],
    mysql: [Mysql, MysqlClient]
  }[kind]
  const location = { url: Redacted.make(url), filename: url.replace(/^sqlite:|\?.*/g, "") }
  return Layer.provideMerge(store.layerFromClient(), client.layer({ ...location, ...config }))
}
