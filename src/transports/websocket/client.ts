/** The WebSocket binding's client. Calls with the same credentials share a connection, opened when needed. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { InvalidParams } from "../../domain/protocol/errors.ts"
import type { CallError, ClientBinding, StreamItem, TransportCall } from "../../ports/client-transport.ts"
import { readEvent, readResult } from "../client/normalize/result.ts"
import { bindingNames } from "../gateway/operations.ts"
import { askingForPosition, readPosition } from "../gateway/position.ts"
import { badResponse } from "../http/client/errors.ts"
import { untranslated } from "../v03/index.ts"
import { ask, type Channel, type Credentials, dial, disconnected, type Outgoing } from "./client-channel.ts"
import { carriersOf } from "./protocol.ts"

const notA2A = ({ message }: InvalidParams) => badResponse(`The agent's answer is not A2A: ${message}`)

/**
 * A WebSocket cannot hold back one of its streams. When more than `maxUnread` waits for the reader, the stream
 * is cut, and the client resumes it from its position once the reader has caught up.
 */
const listen = Effect.fnUntraced(function* (channel: Channel, request: Outgoing, maxUnread: number) {
  const items = yield* Queue.unbounded<StreamItem, CallError | Cause.Done>()
  const id = channel.newId()
  let unread = 0
  const end = (error?: CallError) => {
    channel.release(id, true)
    Queue.failCauseUnsafe(items, Cause.fail(error ?? Cause.Done()))
  }
  yield* Effect.addFinalizer(() => Effect.sync(end))
  channel.request(id, request, {
    end,
    result: (result, size) => {
      const decoded = readEvent(untranslated, result)
      if (Result.isFailure(decoded)) return end(notA2A(decoded.failure))
      if (decoded.success === undefined) return
      unread = (Queue.sizeUnsafe(items) === 0 ? 0 : unread) + size
      Queue.offerUnsafe(items, readPosition(decoded.success))
      if (unread > maxUnread) end(disconnected("The stream's reader fell too far behind"))
    }
  })
  return Stream.fromQueue(items)
})

const open: ClientBinding["open"] = Effect.fnUntraced(function* (endpoint) {
  const scope = yield* Effect.scope
  const fork = Effect.runForkWith(yield* Effect.context())
  const carriers = carriersOf(endpoint.securitySchemes)
  const secret = new Set(["authorization", "cookie", "x-api-key", ...carriers.map(({ header }) => header)])
  const channels = new Map<string, Fiber.Fiber<Channel, CallError>>()

  const isSpent = (dialing: Fiber.Fiber<Channel, CallError>) => {
    const exit = dialing.pollUnsafe()
    return exit !== undefined && !(Exit.isSuccess(exit) && exit.value.isOpen)
  }
  yield* Effect.addFinalizer(() =>
    Effect.forEach(channels.values(), (dialing) =>
      Effect.exit(Effect.map(Fiber.join(dialing), (channel) => channel.close()))
    )
  )

  const channelFor = Effect.fnUntraced(function* (credentials: Credentials) {
    if (scope.state._tag === "Closed") return yield* disconnected("The client was closed")
    const key = JSON.stringify(credentials)
    let dialing = channels.get(key)
    if (dialing === undefined || isSpent(dialing)) {
      for (const [other, fiber] of channels) if (isSpent(fiber)) channels.delete(other)
      dialing = Fiber.runIn(fork(dial(endpoint, carriers, credentials)), scope)
      channels.set(key, dialing)
    }
    return yield* Fiber.join(dialing)
  })

  /** Credentials belong to the connection; all other service parameters travel with the request. */
  const split = ({ serviceParameters, query }: TransportCall) => {
    const headers: Record<string, string> = {}
    const serviceParams: Record<string, string> = {}
    for (const [name, value] of Object.entries(serviceParameters)) {
      const side = secret.has(name) ? headers : serviceParams
      side[name] = value
    }
    return { connect: channelFor({ headers, query }), serviceParams }
  }

  return {
    unary: Effect.fnUntraced(function* (method, params, call) {
      const { connect, serviceParams } = split(call)
      const result = yield* ask(yield* connect, { method, params, serviceParams })
      return yield* Effect.fromResult(Result.mapError(readResult(method, untranslated, result), notA2A))
    }),
    stream: Effect.fnUntraced(function* (method, params, call) {
      const { connect, serviceParams } = split(call)
      serviceParams["a2a-extensions"] = askingForPosition(serviceParams["a2a-extensions"])
      return yield* listen(yield* connect, { method, params, serviceParams }, endpoint.maxResponseBytes)
    }, Stream.unwrap)
  }
})

export const webSocketBinding: ClientBinding = {
  protocolBinding: bindingNames.websocket,
  versions: ["1.0"],
  open
}
