/**
 * HTTP on the dispatcher beneath Node's `fetch`, so that calls share the app's proxy and TLS settings. A call costs
 * a third more CPU on `node:http`, and five times as much on `fetch`, which also gives up on an agent that is silent
 * for five minutes. The dispatcher is read from the global symbol through which Node and all copies of undici share
 * it: importing undici for its getter would replace the app's dispatcher.
 */
import { StringDecoder } from "node:string_decoder"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { CallError } from "../../../ports/client-transport.ts"
import { connectionFailure, type HttpResponse, type HttpSender, unsendableHeader } from "./sender.ts"

interface Dispatcher {
  dispatch(request: object, handler: object): unknown
}

const published = Symbol.for("undici.globalDispatcher.1")

declare const global: { readonly Headers: object; readonly [published]: Dispatcher }

/** Read for each call, since an app may replace it. Node makes it when one of undici's globals is first read. */
const dispatcher = () => global.Headers && global[published]

/** A stream's last event often arrives just before the end of its response. Waiting for that saves the connection. */
const lingerMillis = 50

const readAhead = 65_536

const headerIn = (fields: ReadonlyArray<Buffer>, name: string) => {
  const index = fields.findIndex(
    (field, at) => at % 2 === 0 && field.length === name.length && field.toString().toLowerCase() === name
  )
  return index < 0 ? undefined : fields[index + 1]?.toString()
}

export const nodeSender: HttpSender = ({ method, url, headers, body }) =>
  Effect.callback<HttpResponse, CallError>((respond) => {
    const decoder = new StringDecoder()
    const arrived = Latch.makeUnsafe()
    let unread = ""
    let ending: HttpResponse["read"] | undefined
    let abort: (() => void) | undefined
    /** Set once the headers have come. */
    let resume: (() => void) | undefined
    let isAbandoned = false

    // Callers go on in a microtask, and not from within the parser, which may have the whole body at hand.
    const wake = () => queueMicrotask(() => arrived.openUnsafe())

    const read: HttpResponse["read"] = Effect.suspend(() => {
      const piece = unread
      unread = ""
      if (piece !== "") return Effect.succeed(piece)
      if (ending) return ending
      arrived.closeUnsafe()
      resume?.()
      return Effect.andThen(arrived.await, read)
    })

    const close = () => {
      isAbandoned = true
      if (ending) return
      if (resume) setTimeout(() => ending ?? abort?.(), lingerMillis).unref()
      else abort?.()
    }

    const { origin, pathname, search } = new URL(url)
    // An agent may work in silence for longer than the default time limits.
    const noTimeLimits = { headersTimeout: 0, bodyTimeout: 0 }
    dispatcher().dispatch(
      { origin, path: pathname + search, method, headers, body, ...noTimeLimits },
      {
        onConnect: (abortRequest: () => void) => {
          abort = abortRequest
          if (isAbandoned) abort()
        },
        onHeaders: (status: number, fields: ReadonlyArray<Buffer>, resumeBody: () => void) => {
          if (status < 200) return true
          resume = resumeBody
          const header = (name: string) => headerIn(fields, name)
          queueMicrotask(() => respond(Effect.succeed({ status, header, read, close })))
          return true
        },
        onData: (bytes: Buffer) => {
          unread += decoder.write(bytes)
          wake()
          return unread.length < readAhead
        },
        onComplete: () => {
          ending = Effect.undefined
          wake()
        },
        onError: (cause: NodeJS.ErrnoException) => {
          ending = Effect.failSync(() => connectionFailure(url, cause))
          if (resume) wake()
          else
            respond(cause.code === "UND_ERR_INVALID_ARG" ? unsendableHeader() : connectionFailure(url, cause))
        }
      }
    )
    return Effect.sync(close)
  })
