/** The calls on one connection: each is a fiber, found by its request's id. */
import type { Socket } from "node:net"
import type { WebSocket } from "@effect/platform-node/NodeWS"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { Reservation } from "../../application/memory-budget.ts"
import type { Caller } from "../../domain/caller.ts"
import {
  type A2AError,
  InvalidRequest,
  MethodNotFound,
  RateLimited,
  Unauthenticated
} from "../../domain/protocol/errors.ts"
import { isStreaming, type OperationName } from "../../domain/protocol/operations.ts"
import type { Frame } from "../../domain/task/frames.ts"
import type { Answer, Arrival, Gateway, Incoming } from "../gateway/gateway.ts"
import { linkOf } from "../gateway/listen.ts"
import { isOperationName } from "../gateway/operations.ts"
import { hideDefect } from "../gateway/pipeline.ts"
import { positionWriter } from "../gateway/position.ts"
import { readRequest, resultWriter, type RpcId, type RpcRequest } from "../jsonrpc/envelope.ts"
import { type Identity, requestParameters } from "./identity.ts"
import { openInbox } from "./inbox.ts"
import { makeOutbox } from "./outbox.ts"
import { closeCodes, control, notification, type Reason, writeError } from "./protocol.ts"

const maxFailedSignIns = 3
const maxMalformedInARow = 100

export interface ConnectionOptions {
  readonly gateway: Gateway["Service"]
  readonly ws: WebSocket
  readonly socket: Socket
  readonly identity: Identity
  readonly arrival: Arrival
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
}

export interface Connection {
  /** Fails what is in flight first, so that the client can tell which calls did not finish. */
  readonly close: (code: number, error: A2AError, reason?: Reason) => void
  /** Checks the credentials again, and closes the connection if they no longer hold. */
  readonly verify: Effect.Effect<Caller, A2AError>
  readonly isBusy: () => boolean
}

interface Call {
  readonly id: RpcId
  readonly streams: boolean
  fiber?: Fiber.Fiber<void>
}

export const makeConnection = (options: ConnectionOptions): Connection => {
  const { gateway, ws, socket, identity, arrival, fork } = options
  const { isFull, room, send, sendEach, afterSent, flush } = makeOutbox(ws, socket)
  const link = linkOf(socket)
  const calls = new Map<unknown, Call>()
  let failedSignIns = 0
  let malformed = 0
  let isClosed = false

  const refuse = (id: RpcId, error: A2AError, reason?: Reason) =>
    send(writeError(id, error, identity.schemes, reason))

  const stop = ({ id, fiber }: Call) => {
    calls.delete(id)
    fiber?.interruptUnsafe()
  }

  const close: Connection["close"] = (code, error, reason) => {
    for (const call of calls.values()) {
      refuse(call.id, error, reason)
      stop(call)
    }
    isClosed = true
    flush()
    ws.resume()
    ws.close(code, error._tag)
  }

  const verify = Effect.tapError(
    Effect.suspend(() => identity.verify()),
    (error) =>
      Effect.sync(() => {
        if (error._tag === "Unauthenticated")
          close(closeCodes.authentication, error, "WS_CREDENTIALS_EXPIRED")
      })
  )

  // The caller comes from the connection's credentials alone, never from a request's parameters.
  const incomingOf = Effect.fnUntraced(function* (ownParameters: unknown, reservation: Reservation) {
    const caller = gateway.authenticates ? yield* verify : undefined
    const serviceParameters = yield* Effect.fromResult(requestParameters(identity.parameters, ownParameters))
    const incoming: Incoming = {
      binding: "websocket",
      version: "1.0",
      serviceParameters,
      caller,
      reservation,
      reauthenticate: verify,
      ...arrival
    }
    return incoming
  })

  const sendStream = (id: RpcId, { value, extensions }: Answer<Stream.Stream<Frame, A2AError>>) => {
    const writeResult = resultWriter(id)
    const mark = positionWriter(extensions)
    return Effect.as(
      Stream.runForEachArray(value, (frames) => sendEach(frames, (frame) => writeResult(mark(frame).json))),
      notification(control.streamEnd, id)
    )
  }

  /** Gives the message that ends the call. */
  const operate = (operation: OperationName, request: RpcRequest, reservation: Reservation) => {
    const { id } = request
    // A stream may last long, and must not keep its request in memory.
    const once = [request.params]
    const incoming = incomingOf(request.envelope.serviceParams, reservation)
    if (isStreaming(operation)) {
      return incoming.pipe(
        Effect.flatMap((details) => gateway.stream(operation, once.pop(), details)),
        Effect.flatMap((answer) => sendStream(id, answer)),
        Effect.scoped
      )
    }
    return incoming.pipe(
      Effect.flatMap((details) => gateway.unary(operation, once.pop(), details)),
      Effect.tap(room),
      Effect.map(({ value }) => resultWriter(id)(JSON.stringify(value)))
    )
  }

  // An attempt counts as failed until it succeeds, so that guesses cannot outrun a slow authenticator.
  const signIn = ({ id, params }: RpcRequest) => {
    if (++failedSignIns > maxFailedSignIns) {
      return close(closeCodes.policy, new Unauthenticated({ message: "Too many attempts to sign in" }))
    }
    const succeed = () => {
      failedSignIns--
      return resultWriter(id)("{}")
    }
    start(id, false, Effect.map(identity.signIn(params), succeed))
  }

  const start = (id: RpcId, streams: boolean, work: Effect.Effect<string, A2AError>) => {
    const call: Call = { id, streams }
    const finish = (text: string) => {
      if (calls.get(id) !== call) return
      calls.delete(id)
      send(text)
    }
    calls.set(id, call)
    call.fiber = fork(
      Effect.match(Effect.catchDefect(work, hideDefect), {
        onSuccess: finish,
        onFailure: (error) => finish(writeError(id, error, identity.schemes))
      })
    )
    return call.fiber
  }

  const cancelStream = (params: unknown) => {
    if (!Predicate.isObject(params)) return
    // Parsing has rounded a 64-bit id.
    const call =
      calls.get(params.id) ??
      [...calls.values()].find(({ id }) => typeof id === "bigint" && Number(id) === params.id)
    if (!call?.streams) return
    stop(call)
    send(notification(control.streamEnd, call.id))
  }

  /** Gives the fiber of the operation that it starts, if it starts one. */
  const dispatch = (request: RpcRequest, reservation: Reservation): Fiber.Fiber<void> | void => {
    const { id, method, params } = request
    if (id === null) {
      if (method === control.cancelStream) cancelStream(params)
      if (isOperationName(method)) refuse(null, new InvalidRequest({ message: `id: ${method} needs one` }))
      return
    }
    if (calls.has(id)) {
      // Under its own id, this error would end the other call.
      return refuse(
        null,
        new InvalidRequest({ message: `id: ${String(id).slice(0, 100)} is in flight already` })
      )
    }
    if (method === control.authenticate) return signIn(request)
    if (!identity.isSignedIn) {
      const message = `Send credentials in the handshake, or ${control.authenticate} first`
      return refuse(id, new Unauthenticated({ message }))
    }
    if (calls.size >= gateway.limits.requestsPerConnection) {
      const message = `This connection has ${calls.size} requests in flight, which is the limit`
      return refuse(id, new RateLimited({ message }), "WS_TOO_MANY_IN_FLIGHT")
    }
    return isOperationName(method)
      ? start(id, isStreaming(method), operate(method, request, reservation))
      : refuse(id, new MethodNotFound({ message: `There is no method ${method.slice(0, 100)}` }))
  }

  const handle = (text: string, reservation: Reservation) => {
    const request = readRequest(text)
    if (Result.isSuccess(request)) {
      malformed = 0
      return dispatch(request.success, reservation)
    }
    const { id, error } = request.failure
    refuse(calls.has(id) ? null : id, error)
    if (++malformed >= maxMalformedInARow) close(closeCodes.protocol, error)
  }

  const releaseAfter = (fiber: Fiber.Fiber<void> | void, reservation: Reservation) =>
    fiber ? fiber.addObserver(() => afterSent(() => reservation.release())) : reservation.release()

  const receive = (text: string, reservation: Reservation) =>
    void releaseAfter(isClosed ? undefined : handle(text, reservation), reservation)

  openInbox({
    ws,
    socket,
    limits: gateway.limits,
    fork,
    reserve: () => gateway.reserve(identity.subject, arrival.peer, link),
    isBackedUp: isFull,
    // As over HTTP, the requests that have come in are worked on together, once the sockets have been read. A
    // sign-in cannot wait, since the bytes behind it count against a stranger's limit until it is done.
    receive: (text, reservation) =>
      identity.isSignedIn ? void setImmediate(receive, text, reservation) : receive(text, reservation),
    close
  })
  // Behind the messages that are still waiting, whose calls would otherwise start and never be stopped.
  ws.on("close", () => setImmediate(() => calls.forEach(stop)))

  return { close, verify, isBusy: () => calls.size > 0 }
}
