/** HTTP on `fetch`: a browser's, or one that the user brings for a proxy or a client certificate. */
import * as Effect from "effect/Effect"
import { connectionFailure, type HttpResponse, type HttpSender, unsendableHeader } from "./sender.ts"

export type Fetch = (url: string, init: RequestInit) => Promise<Response>

const responseOf = (url: string, response: Response, abort: () => void): HttpResponse => {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    read: Effect.tryPromise({
      try: async () => (await reader?.read())?.value,
      catch: (cause) => connectionFailure(url, cause)
    }),
    close: abort
  }
}

export const fetchSender = (fetch: Fetch): HttpSender =>
  Effect.fnUntraced(function* ({ method, url, body, ...request }) {
    const headers = yield* Effect.try({ try: () => new Headers(request.headers), catch: unsendableHeader })
    const controller = new AbortController()
    const abort = () => controller.abort()
    const response = yield* Effect.tryPromise({
      try: () => fetch(url, { method, headers, body, redirect: "manual", signal: controller.signal }),
      catch: (cause) => connectionFailure(url, cause)
    }).pipe(Effect.onInterrupt(() => Effect.sync(abort)))
    return responseOf(url, response, abort)
  })
