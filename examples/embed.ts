/** The engine inside an Effect app: it uses the app's services, is called in-process, and shares the app's router. */
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Agent, Engine, routes, textOf } from "a2a-ledger"
import * as SqliteStore from "a2a-ledger/sqlite"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"

class Stock extends Context.Service<Stock, { readonly count: (item: string) => Effect.Effect<number> }>()(
  "Stock"
) {}

const clerk = Agent.make({
  name: "Clerk",
  description: "Says how many of an item are in stock",
  run: Effect.fn(function* (turn) {
    const stock = yield* Stock
    yield* turn.artifact("answer", `${yield* stock.count(turn.text)} in stock`)
  })
})

const ownRoute = HttpRouter.add(
  "GET",
  "/bolts",
  Engine.use((engine) => engine.send("bolt")).pipe(
    Effect.map((response) => HttpServerResponse.text(textOf(response)))
  )
)

const app = HttpRouter.serve(Layer.merge(ownRoute, routes({ prefix: "/agents/clerk" }))).pipe(
  Layer.provide(Engine.layer(clerk)),
  Layer.provide(SqliteStore.layer({ filename: "clerk.db" })),
  Layer.provide(Layer.succeed(Stock, { count: (item) => Effect.succeed(item === "bolt" ? 12 : 0) })),
  Layer.provide(
    NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: Number(process.env.PORT ?? 3000) })
  )
)

NodeRuntime.runMain(Layer.launch(app))
