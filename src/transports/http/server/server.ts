/** The engine's own HTTP server. */
import { createServer, type IncomingMessage, type Server } from "node:http"
import * as https from "node:https"
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { waitAtMost } from "../../../support/interruption.ts"
import { errorMessage } from "../../../support/text.ts"
import { Gateway } from "../../gateway/gateway.ts"
import { listenOn, ServeError, stopListening } from "../../gateway/listen.ts"
import type { TlsOptions } from "../../gateway/tls.ts"
import { refuseUpgrade, webSocketUpgrade } from "../../websocket/server.ts"
import type { Mount } from "./mount.ts"
import { fromNode, nodeHandler } from "./node-handler.ts"
import type { RouteOptions } from "./options.ts"

interface HttpOptions extends Pick<RouteOptions, "keepAlive"> {
  readonly host: string
  readonly port: number
  readonly tls: TlsOptions | undefined
}

const serverOptions = {
  // Longer than a load balancer keeps an idle connection, so that it never reuses one that is being closed.
  keepAliveTimeout: 75_000,
  // A body has its own time limit, whose refusal says why.
  requestTimeout: 0,
  headersTimeout: 60_000,
  // Room for the longest bearer token, which lists hundreds of groups.
  maxHeaderSize: 49_152,
  // Java's client offers `Upgrade: h2c` on ordinary requests.
  shouldUpgradeCallback: ({ headers }: IncomingMessage) => headers.upgrade?.toLowerCase() === "websocket"
}

const createSecureServer = (tls: TlsOptions) =>
  Effect.try({
    try: () =>
      https.createServer({
        ...serverOptions,
        ...tls,
        requestCert: tls.ca !== undefined
      }),
    catch: (cause) =>
      new ServeError({
        message: `The TLS certificate cannot be used: ${errorMessage(cause)}`
      })
  })

/** How long replies that are under way get once the port has closed. */
const graceMillis = 2_000

const close = (server: Server, sockets: ReadonlySet<Socket>) =>
  Effect.gen(function* () {
    server.close()
    const emptied = Effect.sync(() => server.closeIdleConnections()).pipe(
      Effect.repeat({ schedule: Schedule.spaced(10), until: () => sockets.size === 0 })
    )
    yield* waitAtMost(graceMillis, emptied)
    for (const socket of sockets) socket.destroy()
  })

/** Listens until the scope closes, and gives the port and a way to close it earlier. */
export const serveHttp = Effect.fnUntraced(function* (
  mount: Mount,
  { host, port, tls, keepAlive }: HttpOptions
) {
  const server: Server = tls ? yield* createSecureServer(tls) : createServer(serverOptions)
  const sockets = new Set<Socket>()
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))))
  const handler = yield* nodeHandler(mount)
  const gateway = yield* Gateway
  // A connection that is told to close cannot be reused just as the server closes it.
  server.on("request", (_, response) => gateway.isStopping() && response.setHeader("connection", "close"))
  // Requests are handled together once all sockets have been read, which saves up to a third of the CPU time of a
  // send under load. An app's server cannot wait so: its own listeners may take the body meanwhile.
  server.on("request", (request, response) => setImmediate(handler, request, response))
  yield* Effect.addFinalizer(() => close(server, sockets))

  const upgrade = yield* webSocketUpgrade(gateway, { keepAlive })
  server.on("upgrade", (nodeRequest, socket, head) => {
    const request = fromNode(nodeRequest)
    const refusal = mount.refuseUpgrade(request)
    if (refusal) refuseUpgrade(socket, refusal)
    else upgrade(nodeRequest, socket, head, mount.reach(request))
  })
  return { port: yield* listenOn(server, host, port), stopListening: stopListening(server) }
})
