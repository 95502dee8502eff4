/** A database server with stock durability for each scenario, and a database on it for each side. */
import { createConnection } from "mysql2/promise"
import { Client } from "pg"
import { startDatabaseServer } from "../test/support/database-servers.ts"
import { defer } from "./clean-up.ts"

export const query = async (url, text) => {
  const connection = url.startsWith("mysql") ? await createConnection(url) : new Client(url)
  await connection.connect()
  return connection.query(text).finally(() => connection.end())
}

const servers = new Map()
let databases = 0

export const createDatabase = async (kind) => {
  if (!servers.has(kind)) {
    servers.set(kind, await startDatabaseServer(kind, { durable: true }))
    defer(() =>
      servers
        .get(kind)
        .remove()
        .then(() => servers.delete(kind))
    )
  }
  const url = new URL(`/bench${++databases}`, servers.get(kind).url)
  await query(
    servers.get(kind).url,
    `CREATE DATABASE ${url.pathname.slice(1)}${kind === "mysql" ? " CHARSET utf8mb4" : ""}`
  )
  return url.href
}
