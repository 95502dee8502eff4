/** The JSON-RPC binding over HTTP (A2A 1.0 §9). */
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Result from "effect/Result"
import { type A2AError, MethodNotFound } from "../../domain/errors.ts"
import { isStreaming } from "../../domain/operations.ts"
import { errorCodes, retryAfterOf } from "../errors.ts"
import type { Gateway, Incoming } from "../gateway.ts"
import { bodyReader } from "../http/body.ts"
import { sseResponse } from "../http/sse.ts"
import { negotiateVersion } from "../negotiate.ts"
import { isOperationName } from "../operations.ts"
import { readRequest, resultWriter, type RpcId, type RpcRequest, writeError } from "./envelope.ts"

const contentType = "application/json"

/** The statuses that proxies and HTTP clients act on. Every other error travels with 200. */
const transportStatuses = new Set([401, 403, 413, 429, 503])

const errorResponse = (id: RpcId, error: A2AError) => {
  const { http } = errorCodes[error._tag]
  return HttpServerResponse.text(writeError(id, error), {
    contentType,
    status: transportStatuses.has(http) ? http : 200,
    headers: { "retry-after": retryAfterOf(error)?.toString() }
  })
}

const echo = (extensions: ReadonlyArray<string>): Record<string, string> =>
  extensions.length > 0 ? { "a2a-extensions": extensions.join(", ") } : {}

export const jsonRpcHandler = (gateway: Gateway["Service"], keepAliveMillis: number) => {
  const readBody = bodyReader(gateway.limits)

  const dispatch = Effect.fnUntraced(function* (
    { id, method, params }: RpcRequest,
    { headers }: HttpServerRequest
  ) {
    const version = negotiateVersion(headers["a2a-version"], false, "1.0")
    if (typeof version !== "string") return yield* version
    if (!isOperationName(method))
      return yield* new MethodNotFound({ message: `There is no method ${method.slice(0, 100)}` })
    const incoming: Incoming = { binding: "jsonrpc", version, serviceParameters: headers }
    const writeResult = resultWriter(id)
    if (isStreaming(method)) {
      const { value, extensions } = yield* gateway.stream(method, params, incoming)
      return sseResponse(
        value,
        { frame: ({ json }) => writeResult(json), error: (error) => writeError(id, error) },
        keepAliveMillis,
        echo(extensions)
      )
    }
    const { value, extensions } = yield* gateway.unary(method, params, incoming)
    return HttpServerResponse.text(writeResult(JSON.stringify(value)), {
      contentType,
      headers: echo(extensions)
    })
  })

  return (request: HttpServerRequest) =>
    Effect.matchEffect(readBody(request), {
      onFailure: (error) => Effect.succeed(errorResponse(null, error)),
      onSuccess: (body) => {
        const rpc = readRequest(body)
        if (Result.isFailure(rpc)) return Effect.succeed(errorResponse(rpc.failure.id, rpc.failure.error))
        return Effect.catch(dispatch(rpc.success, request), (error) =>
          Effect.succeed(errorResponse(rpc.success.id, error))
        )
      }
    })
}
