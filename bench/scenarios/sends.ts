import assert from "node:assert/strict"
import { alternate, load, timed } from "../measure.ts"
import { ledger, script, sdk, start } from "../processes.ts"
import { comparison } from "../rows.ts"
import { ask, echo, largeTexts, message, random } from "../work.ts"

/** The same load on each server. The compiler takes more than one round to reach a steady rate. */
export const race = (servers, operation, options = {}) =>
  alternate(
    Object.fromEntries(
      Object.entries(servers).map(([name, server]) => [name, () => load(server, operation, options)])
    ),
    { warmUps: 2 }
  )

const onBinding = (binding, name, goal) => async () => {
  const options = { grpc: binding === "grpc" }
  const { ours, theirs } = await race(
    { ours: await ledger("memory", options), theirs: await sdk("memory", options) },
    echo(),
    { binding }
  )
  return [comparison(`Send, memory, ${name}`, "/s", ours, "SDK, memory", theirs, { atLeast: goal })]
}

const onServer = (kind, name, goal) => async () => {
  const { ours, theirs } = await race({ ours: await ledger(kind), theirs: await sdk(kind) }, echo())
  return [comparison(`Send, ${name}`, "/s", ours, `SDK, ${name}`, theirs, { atLeast: goal })]
}

const onSqlite = async () => ({ ours: await ledger("sqlite"), theirs: await sdk("sqlite") })

export const sends = {
  "send-jsonrpc": async () => {
    const { ours, theirs, bare } = await race(
      { ours: await ledger("memory"), theirs: await sdk("memory"), bare: await start([script("bare")]) },
      echo()
    )
    return [
      comparison("Send, memory, JSON-RPC", "/s", ours, "SDK, memory", theirs, { atLeast: 4 }),
      comparison("Send, memory, JSON-RPC", "/s", ours, "bare node:http", bare)
    ]
  },
  "send-rest": onBinding("rest", "REST", 4),
  "send-grpc": onBinding("grpc", "gRPC", 2),
  "send-v03": onBinding("v03", "v0.3 JSON-RPC", 2),
  "send-websocket": async () => {
    const [first, second] = [await ledger("memory"), await ledger("memory")]
    const { socket, http } = await alternate({
      socket: () => load(first, echo(), { binding: "websocket" }),
      http: () => load(second, echo())
    })
    return [comparison("Send, memory, WebSocket", "/s", socket, "our JSON-RPC", http, { atLeast: 1 })]
  },
  "send-sqlite": async () => {
    const { ours, theirs, inMemory } = await race(
      { ...(await onSqlite()), inMemory: await sdk("memory") },
      echo()
    )
    return [
      comparison("Send, SQLite", "/s", ours, "SDK, memory", inMemory, { atLeast: 3 }),
      comparison("Send, SQLite", "/s", ours, "SDK, SQLite", theirs, { atLeast: 10 })
    ]
  },
  "send-large": async () => {
    const { ours, theirs } = await race(await onSqlite(), echo(largeTexts))
    return [comparison("Send of up to 20 kB, SQLite", "/s", ours, "SDK, SQLite", theirs)]
  },
  "send-postgres": onServer("postgres", "PostgreSQL", 8),
  "send-mysql": onServer("mysql", "MariaDB", 5),
  "send-single": async () => {
    const servers = await onSqlite()
    const latency = (server) => () => timed(load(server, echo(), { connections: 1 }), "p50")
    const { ours, theirs } = await alternate({ ours: latency(servers.ours), theirs: latency(servers.theirs) })
    return [comparison("One send at a time, SQLite", "ms", ours, "SDK, SQLite", theirs, { atMost: 0.5 })]
  },
  "send-file": async () => {
    const raw = Buffer.from(Uint8Array.from({ length: 1_000_000 }, () => random.below(256))).toString(
      "base64"
    )
    const sendFile = async (connection) => {
      const { task } = await connection.send({
        ...message(""),
        parts: [{ raw, mediaType: "application/octet-stream" }]
      })
      assert.ok(task.artifacts[0].parts[0].raw === raw, "The file came back changed")
    }
    const { ours, theirs } = await race(await onSqlite(), sendFile, { connections: 4 })
    return [
      comparison("A 1 MB file part, SQLite, 4 connections", "/s", ours, "SDK, SQLite", theirs, { atLeast: 2 })
    ]
  },
  "send-turns": async () => {
    const lateTurns = (server) => async () => {
      let task
      const next = async (connection) => (task = await ask(connection, task?.id))
      await load(server, next, { connections: 1, count: 189 })
      const sample = await load(server, next, { connections: 1, count: 20 })
      assert.ok(task.history.length >= 2 * 209 - 1, "The history is not whole")
      return sample
    }
    const servers = await onSqlite()
    const { ours, theirs } = await alternate({
      ours: lateTurns(servers.ours),
      theirs: lateTurns(servers.theirs)
    })
    return [
      comparison("Turns 190 to 209 of one task, SQLite", "/s", ours, "SDK, SQLite", theirs, { atLeast: 2 })
    ]
  }
}
