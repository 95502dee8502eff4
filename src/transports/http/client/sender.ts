/** The little that a client needs of HTTP, so that Node and browsers can each bring their leanest way to do it. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { InvalidParams } from "../../../domain/protocol/errors.ts"
import { type CallError, TransportError } from "../../../ports/client-transport.ts"
import { withoutSecrets } from "../../../support/text.ts"

export interface HttpRequest {
  readonly method: string
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string | undefined
}

export interface HttpResponse {
  readonly status: number
  header(name: string): string | undefined
  /** The next piece of the body, or `undefined` after the last. */
  readonly read: Effect.Effect<string | undefined, TransportError>
  /** Gives up whatever has not been read. */
  close(): void
}

/** Follows no redirect. */
export type HttpSender = (request: HttpRequest) => Effect.Effect<HttpResponse, CallError>

const neverConnected =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|SSL|TLS/

export const connectionFailure = (url: string, failure: unknown) => {
  const cause = failure instanceof Error ? (failure.cause ?? failure) : failure
  const code = Predicate.hasProperty(cause, "code") ? String(cause.code) : ""
  const why = (cause instanceof Error && cause.message) || code
  if (cause instanceof Error && cause.name === "HTTPParserError") {
    return new TransportError({
      reason: "bad-response",
      message: `${withoutSecrets(url)} does not speak HTTP/1.1: ${why}`,
      cause
    })
  }
  return neverConnected.test(code)
    ? new TransportError({
        reason: "unreachable",
        message: `Cannot reach ${withoutSecrets(url)}: ${why}`,
        cause
      })
    : new TransportError({
        reason: "disconnected",
        message: `The connection to ${withoutSecrets(url)} broke: ${why}`,
        cause
      })
}

/** It does not quote the value, which may be a secret. */
export const unsendableHeader = () =>
  new InvalidParams({ message: "A header's name or value has a character that HTTP does not allow" })

export const tooLarge = (what: string, limit: number) =>
  new TransportError({
    reason: "too-large",
    message: `${what} is over the limit of ${limit} bytes (maxResponseBytes)`
  })

/** The whole body. Its size is counted in UTF-16 units, of which there are no more than bytes. */
export const readText = (response: HttpResponse, limit: number) => {
  const more = (text: string): Effect.Effect<string, TransportError> =>
    Effect.flatMap(response.read, (piece) => {
      if (piece === undefined) return Effect.succeed(text)
      return text.length + piece.length > limit
        ? Effect.fail(tooLarge("The response", limit))
        : more(text + piece)
    })
  return Effect.onError(more(""), () => Effect.sync(() => response.close()))
}

/** A request's own headers stay with its origin: a read follows a redirect elsewhere without them, a call does not. */
export const followingRedirects =
  (send: HttpSender, elsewhere?: HttpRequest["headers"]): HttpSender =>
  (first) => {
    const hop = (request: HttpRequest, left: number): Effect.Effect<HttpResponse, CallError> =>
      Effect.flatMap(send(request), (response) => {
        const { status } = response
        const keepsMethod =
          status === 307 || status === 308 || (request.method === "GET" && status > 300 && status < 304)
        const location = keepsMethod && left > 0 ? response.header("location") : undefined
        const target = location === undefined ? null : URL.parse(location, request.url)
        if (target === null || !/^https?:$/.test(target.protocol)) return Effect.succeed(response)
        const headers = target.origin === new URL(first.url).origin ? first.headers : elsewhere
        if (headers === undefined) return Effect.succeed(response)
        response.close()
        return hop({ ...request, url: target.href, headers }, left - 1)
      })
    return hop(first, 5)
  }
