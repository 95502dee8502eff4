/** The gRPC port: A2A in both versions, health and reflection. */
import { createServer, Socket } from "node:net"
import {
  status as Code,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptor
} from "@grpc/grpc-js"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { constVoid, identity } from "effect/Function"
import * as Latch from "effect/Latch"
import * as Option from "effect/Option"
import { Gateway } from "../gateway/gateway.ts"
import { listenOn, stopListening } from "../gateway/listen.ts"
import { hideDefect, internalError } from "../gateway/pipeline.ts"
import type { TlsOptions } from "../gateway/tls.ts"
import { a2aRoutes, type ServiceOptions } from "./a2a-service.ts"
import { type Connection, type Route, ServerCall } from "./call.ts"
import { healthRoutes } from "./health.ts"
import { reflectionRoutes } from "./reflection.ts"
import { protocols } from "./rpcs.ts"
import { statusOf } from "./status.ts"
import { found } from "./wire/declare.ts"
import { health } from "./wire/standard.ts"

export interface GrpcOptions extends ServiceOptions {
  readonly host: string
  readonly port: number
  readonly tls?: TlsOptions | undefined
}

const credentialsOf = (tls: TlsOptions | undefined) =>
  tls
    ? ServerCredentials.createSsl(
        tls.ca ? Buffer.from(tls.ca) : null,
        [{ private_key: Buffer.from(tls.key), cert_chain: Buffer.from(tls.cert) }],
        tls.ca !== undefined
      )
    : ServerCredentials.createInsecure()

const ok = { code: Code.OK, details: "" }
const v03Paths = `/${protocols["0.3"].file.proto.package}.`

const addressOf = (from: { remoteAddress?: string | undefined; remotePort?: number | undefined }) =>
  `${from.remoteAddress} ${from.remotePort}`

/** Each call is taken over by an interceptor, the one place where grpc-js hands it out bare. */
const serverFor = Effect.fnUntraced(function* (
  routes: ReadonlyArray<Route>,
  connections: ReadonlyMap<string, Connection>
) {
  const gateway = yield* Gateway
  const { limits } = gateway
  const runFork = Effect.runForkWith(yield* Effect.context())
  const answers = new Map(routes)

  const takeOver: ServerInterceptor = ({ path }, bare) => {
    // A connection that is not known has closed already.
    const connection = connections.get(addressOf(bare.getConnectionInfo())) ?? {
      socket: new Socket(),
      readers: 0
    }
    const call = new ServerCall(bare, gateway, connection)
    const fiber = runFork(Effect.catchDefect(found(answers.get(path), path)(call), hideDefect))
    call.onClose(() => fiber.interruptUnsafe())
    fiber.addObserver((exit) => {
      if (Exit.isSuccess(exit)) return call.end(ok)
      const error = Option.getOrElse(Cause.findErrorOption(exit.cause), internalError)
      call.end(statusOf(error, path.startsWith(v03Paths) ? "0.3" : "1.0"))
    })
    return new ServerInterceptingCall(bare, { start: constVoid })
  }

  const server = new Server({
    interceptors: [takeOver],
    "grpc.max_receive_message_length": limits.requestBytes,
    "grpc.max_concurrent_streams": Math.min(limits.requestsPerConnection, 2 ** 31 - 1),
    // Finds peers that have vanished, and keeps a quiet stream open through NATs.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.enable_channelz": 0
  })
  // The handlers never run, but grpc-js gives an interceptor only the calls of registered paths.
  for (const path of answers.keys()) server.register(path, constVoid, identity<Buffer>, identity, "unary")
  return server
})

/** How long the calls in flight have to end, once the server stops. */
const grace = "2 seconds"

/** Listens until the scope closes. The socket is our own, since grpc-js prints its failure to bind one. */
export const serveGrpc = Effect.fnUntraced(function* (options: GrpcOptions) {
  const gateway = yield* Gateway
  const stopping = Latch.makeUnsafe()
  const files = Object.values(protocols).flatMap(({ version, file }) =>
    options.v03 || version === "1.0" ? [file] : []
  )
  const services = files.flatMap((file) => file.services.map(({ typeName }) => typeName))
  const connections = new Map<string, Connection>()
  const server = yield* serverFor(
    [
      // Where 0.3 is off, its service still answers, to say so.
      ...Object.values(protocols).flatMap((protocol) => a2aRoutes(gateway, protocol, options)),
      ...healthRoutes(services, gateway.isReady, stopping),
      ...reflectionRoutes([...files, health])
    ],
    connections
  )
  const injector = server.createConnectionInjector(credentialsOf(options.tls))
  const listener = createServer({ noDelay: true }, (socket) => {
    const address = addressOf(socket)
    connections.set(address, { socket: socket.once("close", () => connections.delete(address)), readers: 0 })
    injector.injectConnection(socket)
  })
  const drain = Effect.callback<void>((resume) => {
    stopping.openUnsafe()
    listener.close(() => resume(Effect.void))
    server.tryShutdown(constVoid)
  })
  yield* Effect.addFinalizer(() =>
    Effect.map(Effect.timeoutOption(drain, grace), () => {
      for (const { socket } of connections.values()) socket.destroy()
    })
  )
  // Calls in flight go on, and clients are told to make their next ones elsewhere.
  const goAway = Effect.map(stopListening(listener), () => server.tryShutdown(constVoid))
  return { port: yield* listenOn(listener, options.host, options.port), stopListening: goAway }
})
