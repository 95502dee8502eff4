/** Serving an engine from Node: `a2a-ledger/node`. */
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import { Engine } from "./engine.ts"
import type { Gateway } from "./transports/gateway.ts"
import { type RouteOptions, routes } from "./transports/http/routes.ts"

export class ListenError extends Data.TaggedError("ListenError")<{ readonly message: string }> {}

export interface ServerOptions extends RouteOptions {
  /** `127.0.0.1` unless given. */
  readonly host?: string | undefined
  /** 4100 unless given; 0 takes a free one. */
  readonly port?: number | undefined
}

/** A listening server. */
export class Server extends Context.Service<Server, { readonly url: string }>()("a2a-ledger/Server") {
  static layer(options: ServerOptions = {}): Layer.Layer<Server, ListenError, Engine | Gateway> {
    return Layer.effect(Server, listen(options))
  }
}

const listen = Effect.fnUntraced(function* (options: ServerOptions) {
  const { host = "127.0.0.1", port = 4100, prefix = "" } = options
  const engine = yield* Engine
  const server = createServer()
  yield* Layer.build(
    HttpRouter.serve(routes(options), { disableLogger: true, disableListenLog: true }).pipe(
      Layer.provide(
        NodeHttpServer.layerServer(() => server, { host, port, gracefulShutdownTimeout: "2 seconds" })
      )
    )
  ).pipe(
    Effect.mapError(
      ({ cause }) =>
        new ListenError({
          message: `Cannot listen on ${host}:${port}: ${cause instanceof Error ? cause.message : String(cause)}`
        })
    )
  )
  // Added last, so run first: turns drain and streams end while the server can still answer.
  yield* Effect.addFinalizer(() => engine.shutdown)
  const address = server.address()
  const boundPort = typeof address === "object" && address ? address.port : port
  return { url: `http://${host.includes(":") ? `[${host}]` : host}:${boundPort}${prefix}/` }
})
