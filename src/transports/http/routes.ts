/** The engine's HTTP routes, for any `HttpRouter`. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import type * as Layer from "effect/Layer"
import { Gateway } from "../gateway.ts"
import { jsonRpcHandler } from "../jsonrpc/server.ts"
import { bindingNames } from "../operations.ts"

export interface RouteOptions {
  /** The path to mount under, such as `/agents/researcher`. */
  readonly prefix?: string | undefined
  /** The URL at which clients reach that path, for the card. Without it, each request's own is used. */
  readonly publicUrl?: string | undefined
  /** How long a stream may be silent before a keep-alive is sent. 15 seconds unless given. */
  readonly keepAlive?: Duration.Input | undefined
}

export const routes = ({ prefix = "", publicUrl, keepAlive = "15 seconds" }: RouteOptions = {}): Layer.Layer<
  never,
  never,
  Gateway | HttpRouter.HttpRouter
> =>
  HttpRouter.use(
    Effect.fnUntraced(function* (root) {
      const gateway = yield* Gateway
      const router = prefix ? root.prefixed(prefix) : root
      yield* router.add("POST", "/", jsonRpcHandler(gateway, Duration.toMillis(keepAlive)))
      yield* router.add("GET", "/.well-known/agent-card.json", ({ headers }) => {
        const url = publicUrl ?? `http://${headers.host}${prefix}/`
        const card = gateway.card("", [
          { url, protocolBinding: bindingNames.jsonrpc, protocolVersion: "1.0" }
        ])
        return Effect.succeed(HttpServerResponse.jsonUnsafe(card))
      })
    })
  )
