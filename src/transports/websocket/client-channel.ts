/** One connection of a client, on the platform's own `WebSocket`: requests out, answers back by id. */
import * as Predicate from "effect/Predicate"
import { RequestTooLarge, Unauthenticated, VersionNotSupported } from "../../domain/protocol/errors.ts"
import { type CallError, TransportError } from "../../ports/client-transport.ts"
import { badResponse, jsonOf } from "../http/client/errors.ts"
import { rpcErrorIn } from "../jsonrpc/client.ts"
import { closeCodes, control, notification, readError } from "./protocol.ts"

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
    if (data.length <= this.#maxSize) listener?.result(result, data.length)
    else
      listener?.end(
        new TransportError({
          reason: "too-large",
          message: `The response is larger than ${this.#maxSize} bytes`
        })
      )
  }
}
