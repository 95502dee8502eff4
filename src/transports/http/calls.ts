/** What JSON-RPC and REST share: from an operation and its parameters to an HTTP reply. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import type { Caller, ProtocolVersion } from "../../domain/caller.ts"
import type { A2AError } from "../../domain/errors.ts"
import { isStreaming, type OperationName } from "../../domain/operations.ts"
import { retryAfterOf } from "../errors.ts"
import type { Gateway, Incoming } from "../gateway.ts"
import { type Dialect, extensionsHeader } from "../v03/index.ts"
import {
  errorOf,
  type Failure,
  type HttpReply,
  type HttpRequest,
  jsonReply,
  type TextReply
} from "./exchange.ts"
import { sseReply } from "./sse.ts"

/** What a mount knows of how a request reached it. */
export type Reach = (request: HttpRequest) => Pick<Incoming, "exposed" | "peer" | "interfaces">

export interface HttpCall {
  readonly request: HttpRequest
  readonly caller: Caller | undefined
  readonly binding: "jsonrpc" | "rest"
  readonly version: ProtocolVersion
  readonly dialect: Dialect
  readonly operation: OperationName
  /** As they were sent. */
  readonly params: unknown
  readonly contentType: string
  /** Puts the binding's envelope around a result or a frame, given as JSON text. */
  readonly writeResult: (json: string) => string
  /** Writes an error that comes once a stream has begun. */
  readonly writeError: (error: A2AError) => string
}

/** The header wins over the query parameter. */
export const askedVersion = ({ headers, query }: HttpRequest): string | undefined =>
  headers["a2a-version"] ||
  (query
    ? [...new URLSearchParams(query)].find(([name]) => name.toLowerCase() === "a2a-version")?.[1]
    : undefined)

export const makeCalls = (gateway: Gateway["Service"], reach: Reach) => {
  const { signCard } = gateway

  const perform = (call: HttpCall): Effect.Effect<HttpReply, A2AError, Scope.Scope> => {
    const { request, operation, version, dialect, writeResult } = call
    const params = dialect.readRequest(operation, call.params)
    const { exposed, peer, interfaces } = reach(request)
    const incoming: Incoming = {
      binding: call.binding,
      version,
      serviceParameters: request.headers,
      caller: call.caller,
      exposed,
      peer,
      interfaces
    }
    const withHeaders = (reply: HttpReply, extensions: ReadonlyArray<string>) => {
      // A cache does not know that a header such as X-API-Key makes the reply one caller's.
      if (request.method === "GET") reply.headers["cache-control"] ??= "no-store"
      if (extensions.length > 0) {
        reply.headers[version === "1.0" ? "a2a-extensions" : extensionsHeader] = extensions.join(", ")
      }
      return reply
    }
    const onFailure = (error: A2AError) => Effect.fail(dialect.explain(operation, error))

    if (isStreaming(operation)) {
      return Effect.matchEffect(gateway.stream(operation, params, incoming), {
        onFailure,
        onSuccess: ({ value, extensions }) =>
          Effect.succeed(
            withHeaders(
              sseReply(value, {
                frame: (frame) => writeResult(dialect.frameJson(frame)),
                error: call.writeError
              }),
              extensions
            )
          )
      })
    }
    return Effect.matchEffect(gateway.unary(operation, params, incoming), {
      onFailure,
      onSuccess: ({ value, extensions }) => {
        const result = dialect.writeResponse(operation, value)
        const reply = (body: unknown) =>
          withHeaders(jsonReply(writeResult(JSON.stringify(body)), 200, call.contentType), extensions)
        // A signature is over one form of a card, so a translated card needs its own.
        return signCard &&
          operation === "GetExtendedAgentCard" &&
          version === "0.3" &&
          Predicate.isObject(result)
          ? Effect.map(signCard(result), reply)
          : Effect.succeed(reply(result))
      }
    })
  }

  return {
    limits: gateway.limits,
    /** Comes before the body is read, so that a stranger cannot make the server hold one. */
    signIn: (request: HttpRequest): Effect.Effect<Caller | undefined, A2AError> =>
      gateway.authenticates ? gateway.authenticate(request.headers) : Effect.undefined,
    perform,
    /** Adds the headers that tell a client what to do about the failure. */
    advise: (reply: TextReply, failure: Failure): TextReply => {
      const retryAfter = retryAfterOf(errorOf(failure))
      if (retryAfter !== undefined) reply.headers["retry-after"] = String(retryAfter)
      if (reply.status === 401) reply.headers["www-authenticate"] = gateway.challenge
      return reply
    }
  }
}

export type Calls = ReturnType<typeof makeCalls>
