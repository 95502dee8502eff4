/** What the two HTTP bindings share on the client's side. Each adds only how it frames a call. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { A2AError, InvalidParams } from "../../../domain/protocol/errors.ts"
import type { OperationName, RequestOf } from "../../../domain/protocol/operations.ts"
import type {
  CallError,
  ClientBinding,
  ClientTransport,
  Endpoint,
  TransportCall
} from "../../../ports/client-transport.ts"
import { withoutSecrets } from "../../../support/text.ts"
import { readEvent, readResult } from "../../client/normalize/result.ts"
import { errorFromWire, type WireError } from "../../gateway/errors.ts"
import { extensionsHeader } from "../../gateway/negotiate.ts"
import type { Dialect } from "../../v03/index.ts"
import { badResponse, jsonOf, retryAfterSeconds, transportStatus, unexpected } from "./errors.ts"
import { pullEvents } from "./events.ts"
import { followingRedirects, type HttpResponse, type HttpSender, readText } from "./sender.ts"

/** One call as a binding writes it, and how to read what comes back. */
export interface Exchange {
  readonly method: string
  readonly url: string
  readonly body: string | undefined
  /** The error that a body or an event holds, if it holds one. */
  readonly errorIn: (json: unknown, status: number) => WireError | undefined
  readonly dialect: Dialect
  /** The result that a body or an event holds, as it was written. */
  readonly resultIn: (json: unknown) => Result.Result<unknown, CallError>
}

export type Framing = <Name extends OperationName>(
  operation: Name,
  request: RequestOf<Name>
) => Result.Result<Exchange, A2AError>

const eventStream = "text/event-stream"

export const withQuery = (url: string, query: Readonly<Record<string, string>> | undefined) => {
  const search = query && new URLSearchParams(query).toString()
  return search ? `${url}${url.includes("?") ? "&" : "?"}${search}` : url
}

const httpTransport = (sender: HttpSender, endpoint: Endpoint, frame: Framing): ClientTransport => {
  const { version, maxResponseBytes } = endpoint
  const send = followingRedirects(sender)

  const request = (
    { method, url, body }: Exchange,
    { serviceParameters, query }: TransportCall,
    accept: string
  ) => {
    const headers: Record<string, string> = { accept, "a2a-version": version, ...serviceParameters }
    if (body !== undefined) headers["content-type"] = "application/json"
    const extensions = headers["a2a-extensions"]
    if (extensions && version === "0.3") headers[extensionsHeader] = extensions
    return send({ method, url: withQuery(url, query), headers, body })
  }

  const read = <A>(
    operation: OperationName,
    exchange: Exchange,
    response: HttpResponse,
    text: string,
    decode: (dialect: Dialect, result: unknown) => Result.Result<A, InvalidParams>
  ): Result.Result<A, CallError> => {
    const { status } = response
    const json = text === "" && exchange.method === "DELETE" ? {} : jsonOf(text)
    const error = exchange.errorIn(json, status)
    if (error) {
      const http = transportStatus(status)
      const codes = http && { http, jsonRpc: undefined, grpc: undefined }
      return Result.fail(
        errorFromWire({ ...error, ...codes, retryAfterSeconds: retryAfterSeconds(response) })
      )
    }
    if (json === undefined || status < 200 || status > 299) {
      return Result.fail(unexpected(exchange.url, response, text, "A2A result"))
    }
    return Result.flatMap(exchange.resultIn(json), (result) =>
      Result.mapError(decode(exchange.dialect, result), ({ message }) =>
        badResponse(`${withoutSecrets(exchange.url)} sent an invalid ${operation} result: ${message}`)
      )
    )
  }

  const whole = <Name extends OperationName>(operation: Name, exchange: Exchange, response: HttpResponse) =>
    Effect.flatMap(readText(response, maxResponseBytes), (text) =>
      Effect.fromResult(
        read(operation, exchange, response, text, (dialect, result) => readResult(operation, dialect, result))
      )
    )

  return {
    unary: Effect.fnUntraced(function* (operation, given, call) {
      const exchange = yield* Effect.fromResult(frame(operation, given))
      return yield* whole(operation, exchange, yield* request(exchange, call, "application/json"))
    }),
    stream: Effect.fnUntraced(function* (operation, given, call) {
      const exchange = yield* Effect.fromResult(frame(operation, given))
      const response = yield* Effect.acquireRelease(
        request(exchange, call, eventStream),
        (opened) => Effect.sync(() => opened.close()),
        { interruptible: true }
      )
      if (response.status !== 200 || !response.header("content-type")?.toLowerCase().startsWith(eventStream))
        return Stream.succeed({ response: yield* whole(operation, exchange, response) })
      const readData = (data: string) => read(operation, exchange, response, data, readEvent)
      return Stream.fromPull(Effect.succeed(pullEvents(response, maxResponseBytes, readData)))
    }, Stream.unwrap)
  }
}

export const httpBinding = (
  protocolBinding: string,
  sender: HttpSender,
  framingFor: (endpoint: Endpoint) => Framing
): ClientBinding => ({
  protocolBinding,
  versions: ["1.0", "0.3"],
  open: (endpoint) => {
    const url = URL.parse(endpoint.url)
    if (url && /^https?:$/.test(url.protocol))
      return Effect.succeed(httpTransport(sender, endpoint, framingFor({ ...endpoint, url: url.href })))
    return badResponse(
      `The card's ${protocolBinding} interface has no HTTP URL: ${withoutSecrets(endpoint.url)}`
    )
  }
})
