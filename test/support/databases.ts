/** Real databases for tests: a fresh one for each test, on servers that one run of vitest shares. */
import { randomBytes } from "node:crypto"
import mysql from "mysql2/promise"
import pg from "pg"
import { describe, inject, onTestFinished } from "vitest"
import { isAvailable, serverKinds, startDatabaseServer } from "./database-servers.ts"
import { sqliteStore } from "./process.ts"

export { serverKinds }

/** One connection of the database's usual driver, for looking behind the store's back. */
export const connect = async (url) => {
  if (url.startsWith("sqlite:")) {
    const { DatabaseSync } = await import("node:sqlite")
    const file = new DatabaseSync(url.slice("sqlite:".length), { timeout: 5_000 })
    return { query: async (text) => file.prepare(text).all(), close: async () => file.close() }
  }
  if (url.startsWith("mysql:")) {
    const connection = (await mysql.createConnection(url)).on("error", () => {})
    return { query: async (text) => (await connection.query(text))[0], close: () => connection.end() }
  }
  const client = new pg.Client(url).on("error", () => {})
  await client.connect()
  return { query: async (text) => (await client.query(text)).rows, close: () => client.end() }
}

/** The rows of one statement. */
export const query = async (url, text) => {
  const connection = await connect(url)
  try {
    return await connection.query(text)
  } finally {
    await connection.close()
  }
}

/** A new, empty database on the shared server. The caller drops it: for `beforeAll`. */
export const createDatabase = async (kind) => {
  const server = inject("databaseServers")[kind]
  const name = `ledger_${randomBytes(6).toString("hex")}`
  await query(server.url, `CREATE DATABASE ${name}`)
  return {
    url: Object.assign(new URL(server.url), { pathname: `/${name}` }).href,
    // A throwaway server goes as a whole, and a drop costs PostgreSQL a checkpoint.
    drop: async () => {
      if (!server.isThrowaway)
        await query(server.url, `DROP DATABASE ${name}${kind === "postgres" ? " WITH (FORCE)" : ""}`)
    }
  }
}

/** The `--store` URL of an empty store of any kind, for the length of one test. */
export const freshStore = async (kind) => {
  if (kind === "memory") return "memory"
  if (kind === "sqlite") return sqliteStore()
  const { url, drop } = await createDatabase(kind)
  onTestFinished(drop)
  return url
}

/** A server of one test's own, which the test may stop and start. */
export const privateServer = async (kind) => {
  const server = await startDatabaseServer(kind)
  onTestFinished(server.remove)
  return server
}

/** One `describe` for each kind of store; skipped where that kind has no server. */
export const describeStores = (kinds, body) => {
  for (const kind of kinds)
    describe.skipIf(serverKinds.includes(kind) && !isAvailable(kind))(`on ${kind}`, () => body(kind))
}

export const sqlKinds = ["sqlite", ...serverKinds]
export const storeKinds = ["memory", ...sqlKinds]
