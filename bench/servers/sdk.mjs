// The official SDK's server, set up as its own samples do. It loads only what the flags ask for.
import { EventEmitter } from "node:events"
import { parseArgs } from "node:util"
import { AgentCard } from "@a2a-js/sdk"
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server"
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express"
import express from "express"
import { executor } from "./executor.mjs"

// A thousand subscribers to one task are not a leak.
EventEmitter.defaultMaxListeners = 0

const { store, grpc } = parseArgs({
  options: { store: { type: "string" }, grpc: { type: "boolean" } }
}).values

const dialects = {
  async sqlite({ SqliteDialect }) {
    const database = new (await import("better-sqlite3")).default(store.slice("sqlite:".length))
    database.pragma("journal_mode = WAL")
    database.pragma("synchronous = FULL")
    return new SqliteDialect({ database })
  },
  postgres: async ({ PostgresDialect }) =>
    new PostgresDialect({ pool: new (await import("pg")).Pool({ connectionString: store }) }),
  mysql: async ({ MysqlDialect }) => new MysqlDialect({ pool: (await import("mysql2")).createPool(store) })
}

const openStore = async () => {
  if (store === "memory") return new InMemoryTaskStore()
  const kysely = await import("kysely")
  const { DatabaseTaskStore } = await import("@a2a-js/sdk/server/database")
  return new DatabaseTaskStore(new kysely.Kysely({ dialect: await dialects[store.split(":")[0]](kysely) }))
}

const app = express()
const server = await new Promise((resolve) => {
  const listening = app.listen(0, "127.0.0.1", 4096, () => resolve(listening))
})
const url = `http://127.0.0.1:${server.address().port}/`
const supportedInterfaces = ["1.0", "0.3"].flatMap((protocolVersion) =>
  ["JSONRPC", "HTTP+JSON", "GRPC"].map((protocolBinding) => ({ url, protocolBinding, protocolVersion }))
)
const card = AgentCard.fromJSON({
  name: "Demo",
  version: "1",
  supportedInterfaces,
  capabilities: { streaming: true }
})
const requestHandler = new DefaultRequestHandler(card, await openStore(), executor)
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat: { enabled: true } }
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
// Its own parser stops at 100 kB, and leaves a body alone that has been parsed already.
app.use(express.json({ limit: "16mb" }))
app.post("/", jsonRpcHandler(options))
app.use(restHandler(options))

if (grpc) {
  const { Server, ServerCredentials } = await import("@grpc/grpc-js")
  const { A2AService, grpcService } = await import("@a2a-js/sdk/server/grpc")
  const grpcServer = new Server()
  grpcServer.addService(A2AService, grpcService(options))
  const port = await new Promise((resolve) =>
    grpcServer.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound))
  )
  console.log(`gRPC on 127.0.0.1:${port}`)
}
console.log(`listening on ${url}`)
