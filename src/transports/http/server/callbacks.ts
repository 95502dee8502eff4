/** Callback URLs. A POST is the signal, and a GET is a page with a button that posts. */
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { type Callback, callbackAt } from "../../../application/ledger/signal.ts"
import { isHint } from "../../../domain/task/children.ts"
import { weighRequest } from "../../gateway/bounds.ts"
import type { Gateway } from "../../gateway/gateway.ts"
import { readBytes } from "./body.ts"
import { valueOf } from "./callback-body.ts"
import type { Calls } from "./calls.ts"
import {
  advise,
  type Endpoint,
  errorOf,
  type Failure,
  type HttpRequest,
  jsonReply,
  statusOf,
  statusReply,
  type TextReply
} from "./exchange.ts"

const keyParameter = "idempotency-key"

const escaped = (text: string) => text.replace(/[&<>"']/g, (special) => `&#${special.charCodeAt(0)};`)

/** It loads nothing, and neither a cache, a frame nor a `Referer` gets its URL. */
const page = (html: string, status = 200): TextReply => ({
  status,
  headers: {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'; form-action 'self'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-robots-tag": "noindex"
  },
  body: `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Send a signal</title>${html}`
})

/**
 * No task is read for it, so anyone can make up the name: only one plain word is shown. The key makes a second
 * click the same signal.
 */
const buttonPage = ({ name }: Callback) =>
  page(
    `<form method="post" action="?${keyParameter}=${randomUUID()}"><p>A task is waiting to hear from you. ` +
      `Nothing is sent until you press the button.</p><button>${/^[\p{L}\p{N}_-]{1,40}$/u.test(name) ? name : "Send"}</button></form>`
  )

const isBrowser = ({ headers }: HttpRequest) => headers.accept?.startsWith("text/html") === true

const refuse = (failure: Failure, request: HttpRequest) =>
  advise(
    isBrowser(request)
      ? page(`<p>${escaped(errorOf(failure).message)}</p>`, statusOf(failure))
      : statusReply(failure),
    failure
  )

export const callbackEndpoints = (gateway: Gateway["Service"], calls: Calls) => {
  const { requestBytes, signalBytes } = gateway.limits
  const limits = { ...gateway.limits, requestBytes: Math.min(requestBytes, signalBytes) }

  const post = Effect.fnUntraced(function* (callback: Callback, request: HttpRequest) {
    const { headers, query, peer } = request
    const reservation = yield* calls.reserve(request)
    // A child whose large chunk is refused would send it for ever, and never the news that it has ended.
    const bytes = yield* Effect.catchIf(
      readBytes(request, limits, reservation),
      ({ _tag }) => _tag === "RequestTooLarge" && isHint(callback.name),
      () => Effect.succeed(new Uint8Array())
    )
    const weight = yield* Effect.fromResult(weighRequest(Buffer.from(bytes).toString("latin1"), limits))
    yield* reservation.hold("request", weight)
    const value = yield* valueOf(bytes, request)
    const key = headers[keyParameter] || new URLSearchParams(query).get(keyParameter) || undefined
    yield* gateway.callback({ ...callback, value, key }, { peer, reservation })
    return isBrowser(request) ? page("<p>Sent. You can close this page.</p>") : jsonReply('{"status":"ok"}')
  })

  return (path: string): Endpoint | undefined => {
    const callback = callbackAt(path)
    return (
      callback && {
        methods: ["POST", "GET", "HEAD"],
        isSecret: true,
        answer: (request) =>
          request.method === "POST"
            ? Effect.catch(post(callback, request), (failure) => Effect.succeed(refuse(failure, request)))
            : Effect.succeed(buttonPage(callback)),
        refuse
      }
    )
  }
}
