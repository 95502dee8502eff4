/**
 * HTTP on the dispatcher beneath Node's `fetch`, so that calls share the app's proxy and TLS settings. A call costs
 * a third more CPU on `node:http`, and five times as much on `fetch`, which also gives up on an agent that is silent
 * for five minutes. The dispatcher is read from the global symbol through which Node and all copies of undici share
 * it: importing undici for its getter would replace the app's dispatcher.
 */
import { StringDecoder } from "node:string_decoder"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { CallError } from "../../../ports/client-transport.ts"
import { connectionFailure, type HttpResponse, type HttpSender, unsendableHeader } from "./sender.ts"

interface Dispatcher {
  dispatch(request: object, handler: Exchange): unknown
}

const published = Symbol.for("undici.globalDispatcher.1")

declare const global: { readonly Headers: object; readonly [published]: Dispatcher }

/** Read for each call, since an app may replace it. Node makes it when one of undici's globals is first read. */
const dispatcher = () => global.Headers && global[published]

/** A stream's last event often arrives just before the end of its response. Waiting for that saves the connection. */
const lingerMillis = 50

const readAhead = 65_536

/** Takes the dispatcher's callbacks for one request, and is its response once the headers have come. */
class Exchange implements HttpResponse {
  status = 0
  readonly #url: string
  readonly #respond: (response: Effect.Effect<HttpResponse, CallError>) => void
  readonly #decoder = new StringDecoder()
  #headers: ReadonlyArray<Buffer> = []
  #unread = ""
  #ending: HttpResponse["read"] | undefined
  #reader: ((next: HttpResponse["read"]) => void) | undefined
  #resume: (() => void) | undefined
  #abort: (() => void) | undefined
  #isAbandoned = false

  constructor(url: string, respond: (response: Effect.Effect<HttpResponse, CallError>) => void) {
    this.#url = url
    this.#respond = respond
  }

  header(name: string) {
    const isNamed = (field: Buffer, index: number) =>
      index % 2 === 0 && field.length === name.length && field.toString().toLowerCase() === name
    const index = this.#headers.findIndex(isNamed)
    return index < 0 ? undefined : this.#headers[index + 1]?.toString()
  }

  readonly read: HttpResponse["read"] = Effect.callback((reader) => {
    this.#reader = reader
    if (this.#unread !== "" || this.#ending) this.#deliver()
    else this.#resume?.()
  })

  close() {
    this.#isAbandoned = true
    if (this.#ending) return
    if (this.status === 0) this.#abort?.()
    else setTimeout(() => this.#ending ?? this.#abort?.(), lingerMillis).unref()
  }

  onConnect(abort: () => void) {
    this.#abort = abort
    if (this.#isAbandoned) abort()
  }

  onHeaders(status: number, headers: ReadonlyArray<Buffer>, resume: () => void) {
    if (status < 200) return true
    this.status = status
    this.#headers = headers
    this.#resume = resume
    // Not from within the parser, which may have the whole body at hand.
    queueMicrotask(() => this.#respond(Effect.succeed(this)))
    return true
  }

  onData(bytes: Buffer) {
    this.#unread += this.#decoder.write(bytes)
    this.#wake()
    return this.#unread.length < readAhead
  }

  onComplete() {
    this.#ending = Effect.undefined
    this.#wake()
  }

  onError(cause: Error) {
    const isRefused = Predicate.hasProperty(cause, "code") && cause.code === "UND_ERR_INVALID_ARG"
    if (this.status === 0)
      this.#respond(Effect.fail(isRefused ? unsendableHeader() : connectionFailure(this.#url, cause)))
    this.#ending = Effect.failSync(() => connectionFailure(this.#url, cause))
    this.#wake()
  }

  #wake() {
    if (this.#reader) queueMicrotask(() => this.#deliver())
  }

  #deliver() {
    const reader = this.#reader
    const next = this.#unread === "" ? this.#ending : Effect.succeed(this.#unread)
    if (reader === undefined || next === undefined) return
    this.#reader = undefined
    this.#unread = ""
    reader(next)
  }
}

export const nodeSender: HttpSender = ({ method, url, headers, body }) =>
  Effect.callback<HttpResponse, CallError>((respond) => {
    const { origin, pathname, search } = new URL(url)
    const exchange = new Exchange(url, respond)
    // An agent may work in silence for longer than the default time limits.
    const request = {
      origin,
      path: pathname + search,
      method,
      headers,
      body,
      headersTimeout: 0,
      bodyTimeout: 0
    }
    dispatcher().dispatch(request, exchange)
    return Effect.sync(() => exchange.close())
  })
