/** The JSON-RPC binding over HTTP (A2A 1.0 §9), in both versions. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Reservation } from "../../application/memory-budget.ts"
import type { Caller, ProtocolVersion } from "../../domain/caller.ts"
import { MethodNotFound } from "../../domain/protocol/errors.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { negotiateVersion } from "../gateway/negotiate.ts"
import { operationNames } from "../gateway/operations.ts"
import type { BodyLimits } from "../gateway/receive.ts"
import { readText } from "../http/server/body.ts"
import { askedVersion, type Calls } from "../http/server/calls.ts"
import {
  advise,
  type Answering,
  type Endpoint,
  errorOf,
  type Failure,
  type HttpRequest,
  jsonReply,
  statusOf
} from "../http/server/exchange.ts"
import { errorEventReply, eventStream } from "../http/server/sse.ts"
import * as V03 from "../v03/index.ts"
import { readRequest, resultWriter, type RpcId, type RpcRequest, writeError } from "./envelope.ts"

/** The statuses that proxies and HTTP clients act on. Every other error of the protocol travels with 200. */
const transportStatuses = new Set([401, 403, 413, 429, 503])

/** The most that is read from a caller who could not sign in, to find the id to answer under. */
const strangerBytes = 16 * 1024

const methods = new Map<string | undefined, { operation: OperationName; spelledAs: ProtocolVersion }>()
for (const operation of operationNames) {
  methods
    .set(operation, { operation, spelledAs: "1.0" })
    .set(V03.methods[operation], { operation, spelledAs: "0.3" })
}

type Reading = Result.Result<RpcRequest, { readonly id: RpcId; readonly error: Failure }>

const readRpc = (
  request: HttpRequest,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<Reading> =>
  Effect.match(readText(request, limits, reservation), {
    onFailure: (error) => Result.fail({ id: null, error }),
    onSuccess: readRequest
  })

export const jsonRpcEndpoint = (calls: Calls, servesV03: boolean): Endpoint => {
  const strangerLimits = { ...calls.limits, requestBytes: strangerBytes }

  const failed = (id: RpcId, failure: Failure) => {
    const status = statusOf(failure)
    const keepsStatus = failure._tag === "Refusal" || transportStatuses.has(status)
    const reply = jsonReply(writeError(id, errorOf(failure)), keepsStatus ? status : 200)
    return advise(reply, failure, calls.challenge)
  }

  const dispatch = (
    { id, method, params }: RpcRequest,
    request: HttpRequest,
    caller: Caller | undefined,
    reservation: Reservation
  ): Answering => {
    const known = methods.get(method)
    const version = negotiateVersion(askedVersion(request), servesV03, known?.spelledAs ?? "1.0")
    if (typeof version !== "string") return Effect.succeed(failed(id, version))
    if (known?.spelledAs !== version) {
      const hint = known ? ` in A2A ${version}: that is its name in ${known.spelledAs}` : ""
      const message = `There is no method ${method.slice(0, 100)}${hint}`
      return Effect.succeed(failed(id, new MethodNotFound({ message })))
    }
    const performed = calls.perform({
      request,
      caller,
      reservation,
      binding: "jsonrpc",
      version,
      dialect: version === "1.0" ? V03.untranslated : V03.jsonRpc,
      operation: known.operation,
      params,
      contentType: "application/json",
      writeResult: resultWriter(id),
      writeError: (error) => writeError(id, error)
    })
    return Effect.catch(performed, (error) => {
      const reply = failed(id, error)
      // With 200, the official 0.3 client reads nothing but events in answer to a streaming method.
      const asEvent = version === "0.3" && reply.status === 200 && request.headers.accept === eventStream
      return Effect.succeed(asEvent ? errorEventReply(reply.body) : reply)
    })
  }

  const answer = Effect.fnUntraced(function* (request: HttpRequest) {
    const caller = yield* Effect.result(calls.signIn(request))
    const reservation = yield* calls.reserve(request, Result.getOrUndefined(caller))
    const limits = Result.isSuccess(caller) ? calls.limits : strangerLimits
    const rpc = yield* readRpc(request, limits, reservation)
    const { id } = Result.isSuccess(rpc) ? rpc.success : rpc.failure
    if (Result.isFailure(caller)) return failed(id, caller.failure)
    if (Result.isFailure(rpc)) return failed(id, rpc.failure.error)
    return yield* dispatch(rpc.success, request, caller.success, reservation)
  })

  return { methods: ["POST"], answer, refuse: (failure) => failed(null, failure) }
}
