/** One connection of a client, on the platform's own `WebSocket`: opening it, signing in, and pairing answers with requests. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { RequestTooLarge, Unauthenticated, VersionNotSupported } from "../../domain/protocol/errors.ts"
import { type CallError, type Endpoint, TransportError } from "../../ports/client-transport.ts"
import { badResponse, jsonOf } from "../http/client/errors.ts"
import { rpcErrorIn } from "../jsonrpc/client.ts"
import {
  type Carrier,
  closeCodes,
  control,
  credentialIn,
  notification,
  readError,
  subprotocol
} from "./protocol.ts"

/** An open socket keeps a Node process alive, so one that is not used does not stay. */
const idleMillis = 5000

export interface Outgoing {
  readonly method: string
  readonly params: unknown
  readonly serviceParams?: Readonly<Record<string, string>> | undefined
}

export interface Listener {
  /** `size` is the length of the message that held it. */
  readonly result: (result: unknown, size: number) => void
  /** Nothing follows. Without an error, the agent ended the stream. */
  readonly end: (error?: CallError) => void
}

export const disconnected = (message: string) => new TransportError({ reason: "disconnected", message })

const closeError = (code: number): CallError =>
  code === closeCodes.authentication
    ? new Unauthenticated({ message: "The agent closed the connection: credentials are missing or expired" })
    : code === closeCodes.version
      ? new VersionNotSupported({ message: "The agent does not serve A2A 1.0 over WebSocket" })
      : disconnected(`The connection closed with code ${code}`)

export class Channel {
  readonly #socket: WebSocket
  readonly #maxSize: number
  readonly #calls = new Map<unknown, { readonly listener: Listener; readonly size: number }>()
  #lastId = 0
  #closed: CallError | undefined
  #idle: ReturnType<typeof setTimeout> | undefined

  constructor(socket: WebSocket, maxSize: number) {
    this.#socket = socket
    this.#maxSize = maxSize
    socket.addEventListener("message", ({ data }) => this.#receive(data))
    socket.addEventListener("close", ({ code }) => {
      if (code === closeCodes.tooLarge) this.#blameLargest()
      this.close(closeError(code))
    })
    this.#closeIfIdle()
  }

  get isOpen() {
    return this.#socket.readyState === this.#socket.OPEN
  }

  newId() {
    return ++this.#lastId
  }

  request(id: number, { method, params, serviceParams }: Outgoing, listener: Listener) {
    if (this.#closed) listener.end(this.#closed)
    else {
      const text = JSON.stringify({ jsonrpc: "2.0", id, method, params, serviceParams })
      clearTimeout(this.#idle)
      this.#calls.set(id, { listener, size: text.length })
      this.#socket.send(text)
    }
  }

  /** Stops listening. For a stream that is still open, tells the agent so. */
  release(id: number, streams = false) {
    if (!this.#calls.has(id)) return
    if (streams) this.#socket.send(notification(control.cancelStream, id))
    this.#forget(id)
  }

  close(error: CallError = disconnected("The client was closed")) {
    if (this.#closed) return
    this.#closed = error
    for (const id of this.#calls.keys()) this.#end(id, error)
    clearTimeout(this.#idle)
    this.#socket.close(closeCodes.normal)
  }

  #forget(id: unknown) {
    this.#calls.delete(id)
    this.#closeIfIdle()
  }

  #closeIfIdle() {
    if (this.#calls.size === 0) this.#idle = setTimeout(() => this.close(), idleMillis)
  }

  #end(id: unknown, error?: CallError) {
    const call = this.#calls.get(id)
    if (!call) return
    this.#forget(id)
    call.listener.end(error)
  }

  // The close does not say which request was too large, and the others may be tried again.
  #blameLargest() {
    const [largest] = [...this.#calls].sort(([, a], [, b]) => b.size - a.size)
    this.#end(largest?.[0], new RequestTooLarge({ message: "The request is larger than the agent takes" }))
  }

  #receive(data: unknown) {
    const message = typeof data === "string" ? jsonOf(data) : undefined
    if (typeof data !== "string" || !Predicate.isObject(message)) {
      return this.close(badResponse("The agent sent a message that is no JSON-RPC object"))
    }
    const { id, method, params, result } = message
    const error = rpcErrorIn(message)
    if (method !== undefined) {
      return method === control.streamEnd && Predicate.isObject(params) ? this.#end(params.id) : undefined
    }
    if (typeof id !== "number" || id < 1 || id > this.#lastId) {
      return this.close(
        error ? readError(error) : badResponse("The agent answered with an id that no request had")
      )
    }
    if (error) {
      const failure = readError(error)
      // Either the connection never signed in or its credentials have lapsed: the next call needs a new one.
      return failure._tag === "Unauthenticated" ? this.close(failure) : this.#end(id, failure)
    }
    const listener = this.#calls.get(id)?.listener
    if (data.length <= this.#maxSize) return listener?.result(result, data.length)
    const problem = `The response is larger than ${this.#maxSize} bytes`
    listener?.end(new TransportError({ reason: "too-large", message: problem }))
  }
}

export interface Credentials {
  readonly headers: Record<string, string>
  readonly query: Readonly<Record<string, string>> | undefined
}

export const ask = (channel: Channel, request: Outgoing) =>
  Effect.callback<unknown, CallError>((resume) => {
    const id = channel.newId()
    const settle = (outcome: Effect.Effect<unknown, CallError>) => {
      channel.release(id)
      resume(outcome)
    }
    channel.request(id, request, {
      result: (result) => settle(Effect.succeed(result)),
      end: (error) => settle(error ? Effect.fail(error) : Effect.undefined)
    })
    return Effect.sync(() => channel.release(id))
  })

export const dial = (
  { url, version, maxResponseBytes }: Endpoint,
  carriers: ReadonlyArray<Carrier>,
  { headers, query }: Credentials
): Effect.Effect<Channel, CallError> => {
  const unreachable = (why: string, cause?: unknown) =>
    new TransportError({ reason: "unreachable", message: `Cannot open a WebSocket to ${url}: ${why}`, cause })

  const open = Effect.fnUntraced(function* (init: ConstructorParameters<typeof WebSocket>[1]) {
    const socket = yield* Effect.try({
      try: () => {
        const target = new URL(url)
        for (const [name, value] of Object.entries({ ...query, "A2A-Version": version }))
          target.searchParams.set(name, value)
        return new WebSocket(target, init)
      },
      catch: (cause) => unreachable("the URL or a header is not usable here", cause)
    })
    return yield* Effect.callback<Channel, CallError>((resume) => {
      socket.onopen = () => resume(Effect.succeed(new Channel(socket, maxResponseBytes)))
      socket.onerror = () => resume(unreachable("nothing listens there, or it refused the handshake"))
      return Effect.sync(() => socket.close())
    })
  })

  const credentials = Object.fromEntries(
    carriers.flatMap((carrier) => {
      const credential = credentialIn(headers, carrier)
      return credential === undefined ? [] : [[carrier.scheme, credential]]
    })
  )
  const inBand = Effect.tap(open(subprotocol), (channel) =>
    Effect.onError(ask(channel, { method: control.authenticate, params: { credentials } }), () =>
      Effect.sync(() => channel.close())
    )
  )

  // A browser cannot set headers, and no platform's WebSocket tells why a handshake was refused.
  // Signing in on the open connection serves the first and explains the second.
  const connect =
    Object.keys(headers).length === 0
      ? open(subprotocol)
      : Effect.catch(open({ protocols: subprotocol, headers }), (error) =>
          Object.keys(credentials).length > 0 ? inBand : Effect.fail(error)
        )
  return Effect.timeoutOrElse(connect, {
    duration: "10 seconds",
    orElse: () => Effect.fail(unreachable("no answer within 10 seconds"))
  })
}
