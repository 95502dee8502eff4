/** Hooks around each attempt at a call. They run outside the credentials, and so never see them. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import { mergeParameters } from "../../application/client/session.ts"
import type { ServiceParameters } from "../../domain/caller.ts"
import type { OperationName, RequestOf, ResponseOf } from "../../domain/protocol/operations.ts"
import type { CallError, ClientTransport, StreamItem, TransportCall } from "../../ports/client-transport.ts"
import { type HookResult, runHook } from "../../ports/hook.ts"
import { operations } from "../gateway/operations.ts"

/** A call as a client's interceptor sees it. */
export interface InterceptedCall {
  readonly operation: OperationName
  readonly request: RequestOf<OperationName>
  readonly serviceParameters: ServiceParameters
}

/** What `before` may change of a call. */
export interface Interception {
  /** Replaces the request. */
  readonly request?: RequestOf<OperationName>
  /** Added to the call's. */
  readonly serviceParameters?: ServiceParameters
  /** Answers in the agent's place: the operation's result or, for a stream, its events. */
  readonly answer?: ResponseOf<OperationName> | ReadonlyArray<ResponseOf<OperationName>>
}

/** Runs before and after each of a client's calls. */
export interface ClientInterceptor {
  readonly before?: (call: InterceptedCall) => HookResult<Interception | undefined | void>
  /** Sees the result, each event of a stream, or the error. */
  readonly after?: (
    call: InterceptedCall,
    outcome: { readonly result?: ResponseOf<OperationName>; readonly error?: CallError }
  ) => HookResult<unknown>
}

export const withInterceptor = (
  next: ClientTransport,
  { before, after }: ClientInterceptor
): ClientTransport => {
  const begin = Effect.fnUntraced(function* <Name extends OperationName>(
    operation: Name,
    request: RequestOf<Name>,
    { serviceParameters }: TransportCall
  ) {
    const change = (yield* runHook(() => before?.({ operation, request, serviceParameters }))) ?? {}
    const call = {
      operation,
      request: change.request
        ? yield* Effect.fromResult(operations[operation].decodeRequest(change.request))
        : request,
      serviceParameters: mergeParameters(serviceParameters, change.serviceParameters)
    }
    return {
      call,
      answer: change.answer,
      saw: (result: ResponseOf<OperationName>) => runHook(() => after?.(call, { result })),
      failed: (error: CallError) => runHook(() => after?.(call, { error }))
    }
  })

  return {
    unary: (operation, request, given) =>
      Effect.flatMap(begin(operation, request, given), ({ call, answer, saw, failed }) => {
        const result =
          answer === undefined
            ? next.unary(operation, call.request, call)
            : Effect.fromResult(operations[operation].decodeResponse(answer))
        return Effect.tap(Effect.tapError(result, failed), saw)
      }),
    stream: (operation, request, given) =>
      Stream.unwrap(
        Effect.map(begin(operation, request, given), ({ call, answer, saw, failed }) => {
          const items: Stream.Stream<StreamItem, CallError> =
            answer === undefined
              ? next.stream(operation, call.request, call)
              : Effect.fromResult(
                  Result.all([answer].flat().map(operations.SubscribeToTask.decodeResponse))
                ).pipe(
                  Stream.fromIterableEffect,
                  Stream.map((response) => ({ response }))
                )
          return after ? Stream.tap(Stream.tapError(items, failed), ({ response }) => saw(response)) : items
        })
      )
  }
}
