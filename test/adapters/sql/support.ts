/** A store's ports as promises, and a relay that stands for the network between a node and its database. */
import { once } from "node:events"
import { connect, createServer } from "node:net"
import * as Effect from "effect/Effect"
import { expect, onTestFinished, vi } from "vitest"
import { Leases, TaskStore } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { makeFixture } from "../../../src/testing/store/fixture.ts"
import { query } from "../../support/databases.ts"
import { runtimeOf } from "../../support/engine.ts"
import { serve } from "../../support/process.ts"
import { answerOf, message, result } from "../../support/rpc.ts"

export const eventually = (check) => vi.waitFor(check, { timeout: 45_000, interval: 20 })

export const openLayer = async (layer) => {
  const runtime = runtimeOf(layer)
  const run = runtime.runPromise
  return {
    ...makeFixture(await run(TaskStore), await run(Leases)),
    runtime,
    run,
    failureOf: (effect) => run(Effect.flip(effect))
  }
}

export const open = (url, options) => openLayer(storeFromUrl(url, options))

export const refusalOf = async (layer) =>
  (await Effect.runPromise(Effect.flip(Effect.provide(Effect.void, layer)))).message

/** Environment variables for the length of one test. */
export const setEnv = (env) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  onTestFinished(() => vi.unstubAllEnvs())
}

/** The real command on this store, with one task that holds the word "secret". */
export const serveWithTask = async (url, options) => {
  const server = await serve(["--demo", "--store", url], options)
  const { task } = await result(server.url, "SendMessage", { message: message("secret") })
  expect(answerOf(task)).toContain("secret")
  return { ...server, task }
}

/** `onRequest` sees each write to the database first; it may `drop` it, or let it through and `cut` the answer. */
export const startRelay = async (url) => {
  const { hostname, port } = new URL(url)
  const sockets = new Set()
  const relay = { requests: 0, onRequest: () => {} }
  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ host: hostname, port: Number(port), noDelay: true })
    const close = () => [client, database].forEach((socket) => socket.destroy())
    let cutsAnswer = false
    for (const socket of [client, database]) sockets.add(socket.on("error", close).on("close", close))
    client.on("data", (bytes) => {
      relay.requests++
      const action = relay.onRequest(bytes.toString("latin1"))
      cutsAnswer ||= action === "cut"
      if (action !== "drop") database.write(bytes)
    })
    database.on("data", (bytes) => (cutsAnswer ? close() : client.write(bytes)))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const disconnect = () => sockets.forEach((socket) => socket.destroy())
  const close = () => {
    server.close()
    disconnect()
  }
  onTestFinished(close)
  const relayed = Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` })
  return Object.assign(relay, { url: relayed.href, disconnect, close })
}

/** Roles belong to a whole server, so these may be there from another test. */
export const grantAsSupabase = async (url) => {
  for (const role of ["anon", "authenticated", "service_role"]) {
    await query(
      url,
      `DO $$ BEGIN CREATE ROLE ${role}; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
      ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO ${role}`
    )
  }
}

export const openToWeb = async (url) => {
  const text = `
    SELECT DISTINCT tablename FROM pg_tables, unnest('{anon,authenticated,service_role}'::text[]) role
    WHERE schemaname = 'public' AND has_table_privilege(role, 'public.' || tablename, 'SELECT, INSERT, UPDATE, DELETE')`
  return (await query(url, text)).map(({ tablename }) => tablename)
}
