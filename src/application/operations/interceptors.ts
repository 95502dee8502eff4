/** Code that runs around the use cases. It is composed once, so an operation with none pays nothing. */
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { AgentInterface } from "../../domain/protocol/index.ts"
import type { OperationName, RequestOf, ResponseOf, StreamingName } from "../../domain/protocol/operations.ts"
import type { Frame } from "../../domain/task/frames.ts"
import type { Call } from "./call.ts"

/** A call, with how it came in. */
export interface Invocation extends Call {
  readonly operation: OperationName
  /** The task that the caller named, which need not exist. */
  readonly taskId: string | undefined
  /** `jsonrpc`, `rest`, `grpc`, `websocket`, `in-process`, or the name of a `ServerBinding`. */
  readonly binding: string
  /** The remote address, where the binding knows it. */
  readonly peer: string | undefined
  /** The interfaces as this caller reaches them. */
  readonly interfaces: ((tenant: string) => ReadonlyArray<AgentInterface>) | undefined
}

type Results = {
  readonly [Name in OperationName]: Name extends StreamingName
    ? Stream.Stream<Frame, A2AError>
    : ResponseOf<Name>
}

/** A stream lives in its binding's scope. */
type Needs = { readonly [Name in OperationName]: Name extends StreamingName ? Scope.Scope : never }

export type Handler<Name extends OperationName> = (
  request: RequestOf<Name>,
  call: Invocation
) => Effect.Effect<Results[Name], A2AError, Needs[Name]>

export type Handlers = { readonly [Name in OperationName]: Handler<Name> }

type AroundEach = {
  readonly [Name in OperationName]?: (
    request: RequestOf<Name>,
    call: Invocation,
    next: Handler<Name>
  ) => Effect.Effect<Results[Name], A2AError, Needs[Name]>
}

/**
 * Wraps operations, by name or all at once. Pass `next` another request or call to change it, work on what
 * `next` gives to change the answer or the stream, fail to refuse, or succeed without `next` to answer early.
 */
export interface Interceptor extends AroundEach {
  /** Runs around every operation, outside this interceptor's own handler for it. */
  readonly every?: <Request extends RequestOf<OperationName>, A, R>(
    request: Request,
    call: Invocation,
    next: (request: Request, call: Invocation) => Effect.Effect<A, A2AError, R>
  ) => Effect.Effect<A, A2AError, R>
}

const wrap = <Name extends OperationName>(name: Name, interceptor: Interceptor, next: Handler<Name>) => {
  const { every } = interceptor
  const named: AroundEach = interceptor
  const around = named[name]
  const inner: Handler<Name> = around ? (request, call) => around(request, call, next) : next
  const outer: Handler<Name> = every ? (request, call) => every(request, call, inner) : inner
  return outer
}

/** The first interceptor is the outermost. */
export const intercept = (handlers: Handlers, interceptors: ReadonlyArray<Interceptor>): Handlers => {
  const chain = <Name extends OperationName>(name: Name) =>
    interceptors.reduceRight<Handler<Name>>(
      (next, interceptor) => wrap(name, interceptor, next),
      handlers[name]
    )
  return {
    SendMessage: chain("SendMessage"),
    SendStreamingMessage: chain("SendStreamingMessage"),
    GetTask: chain("GetTask"),
    ListTasks: chain("ListTasks"),
    CancelTask: chain("CancelTask"),
    SubscribeToTask: chain("SubscribeToTask"),
    CreateTaskPushNotificationConfig: chain("CreateTaskPushNotificationConfig"),
    GetTaskPushNotificationConfig: chain("GetTaskPushNotificationConfig"),
    ListTaskPushNotificationConfigs: chain("ListTaskPushNotificationConfigs"),
    DeleteTaskPushNotificationConfig: chain("DeleteTaskPushNotificationConfig"),
    GetExtendedAgentCard: chain("GetExtendedAgentCard")
  }
}
