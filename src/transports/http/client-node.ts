/** HTTP on Node's own keep-alive agents, at a fraction of what `fetch` costs there. */
import * as Http from "node:http"
import * as Effect from "effect/Effect"
import type { CallError, TransportError } from "../../ports/client-transport.ts"
import { connectionFailure, type HttpResponse, type HttpSender, unsendableHeader } from "./client-sender.ts"

/** A stream's last event often arrives just before the end of its response. Waiting for that saves the connection. */
const lingerMillis = 50

const responseOf = (url: string, incoming: Http.IncomingMessage): HttpResponse => {
  let waiting: (() => void) | undefined
  const wake = () => {
    const woken = waiting
    waiting = undefined
    woken?.()
  }
  incoming.setEncoding("utf8").on("readable", wake).on("close", wake)

  const take = (): Effect.Effect<string | undefined, TransportError> | undefined => {
    const piece: unknown = incoming.read()
    if (typeof piece === "string") return Effect.succeed(piece)
    if (incoming.complete) return Effect.undefined
    return incoming.destroyed
      ? Effect.fail(connectionFailure(url, new Error("the response stopped short")))
      : undefined
  }
  const read: HttpResponse["read"] = Effect.suspend(
    () =>
      take() ??
      Effect.callback((resume) => {
        waiting = () => resume(read)
      })
  )

  return {
    status: incoming.statusCode ?? 0,
    header: (name) => incoming.headers[name]?.toString(),
    read,
    close: () => {
      incoming.off("readable", wake).resume()
      if (!incoming.complete) setTimeout(() => incoming.complete || incoming.destroy(), lingerMillis).unref()
    }
  }
}

export const nodeSender: HttpSender = ({ method, url, headers, body }) =>
  Effect.callback<HttpResponse, CallError>((resume) => {
    // TLS takes a while to load, and a command that calls a local agent has no use for it.
    const { request } = url.startsWith("https:") ? process.getBuiltinModule("node:https") : Http
    try {
      const outgoing = request(url, { method, headers }, (incoming) =>
        resume(Effect.succeed(responseOf(url, incoming)))
      )
      outgoing.on("error", (cause) => resume(Effect.fail(connectionFailure(url, cause)))).end(body)
      return Effect.sync(() => outgoing.destroy())
    } catch {
      return resume(Effect.fail(unsendableHeader()))
    }
  })
