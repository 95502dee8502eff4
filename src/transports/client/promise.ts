/** The same client for code that does not use Effect. It rejects with the same typed errors. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { inheritance } from "#client-platform"
import type { Client, SendInput, SubscribeOptions, WatchOptions } from "../../application/client/client.ts"
import type { CallOptions } from "../../application/client/options.ts"
import type * as P from "../../domain/protocol/index.ts"
import type { RequestOf, ResponseOf, UnaryName } from "../../domain/protocol/operations.ts"
import type { TaskEvent } from "../../ports/client-transport.ts"
import { failOnAbort } from "../../support/interruption.ts"
import { type AgentSource, card, type ClientOptions, make } from "./connect.ts"

export interface Abortable {
  /** Aborts the call, which then rejects with the signal's reason. It does not cancel the task. */
  readonly signal?: AbortSignal | undefined
}

type Asks<Request, A, Options = CallOptions> = (request: Request, options?: Options & Abortable) => Promise<A>
type Follows<Request, Options> = (request: Request, options?: Options & Abortable) => AsyncIterable<TaskEvent>
type Operation<Name extends UnaryName> = Asks<RequestOf<Name>, ResponseOf<Name>>

/** `Client` with promises and async iterables. */
export interface PromiseClient extends Pick<Client, "card" | "interface" | "idempotent">, AsyncDisposable {
  /** The same client as Effects and Streams. */
  readonly effect: Client
  /** Sends, and waits until the task has ended or needs an answer. */
  readonly send: Asks<SendInput, P.SendMessageResponse>
  /** Sends, and returns as soon as there is a task to watch. */
  readonly start: Asks<SendInput, P.SendMessageResponse>
  /** Sends, and follows the task until it ends or asks a question. */
  readonly stream: Follows<SendInput, CallOptions>
  /** Follows a task that has not ended, until it ends or asks its next question. */
  readonly subscribe: Follows<P.SubscribeToTaskRequest, SubscribeOptions>
  /** Follows a task in any state, until it has ended or waits for an answer. */
  readonly watch: Follows<P.SubscribeToTaskRequest, WatchOptions>
  readonly get: Operation<"GetTask">
  readonly list: (
    request?: P.ListTasksRequest,
    options?: CallOptions & Abortable
  ) => Promise<P.ListTasksResponse>
  readonly cancel: Operation<"CancelTask">
  readonly createPushConfig: Operation<"CreateTaskPushNotificationConfig">
  readonly getPushConfig: Operation<"GetTaskPushNotificationConfig">
  readonly listPushConfigs: Operation<"ListTaskPushNotificationConfigs">
  readonly deletePushConfig: Operation<"DeleteTaskPushNotificationConfig">
  readonly extendedCard: (
    request?: P.GetExtendedAgentCardRequest,
    options?: CallOptions & Abortable
  ) => Promise<P.AgentCard>
  /** Releases a gRPC channel or a WebSocket. The HTTP bindings hold nothing that keeps a process alive. */
  readonly close: () => Promise<void>
}

const run = <A>(effect: Effect.Effect<A, unknown>, signal: AbortSignal | undefined): Promise<A> => {
  if (signal?.aborted) return Promise.reject(signal.reason)
  return Effect.runPromiseWith(inheritance())(signal ? Effect.raceFirst(failOnAbort(signal), effect) : effect)
}

const until = <A>(signal: AbortSignal, events: Stream.Stream<A, unknown>) =>
  Stream.suspend(() =>
    signal.aborted ? Stream.fail(signal.reason) : Stream.interruptWhen(events, failOnAbort(signal))
  )

const promising =
  <Request, Options, A>(method: (input: Request, options?: Options) => Effect.Effect<A, unknown>) =>
  (input: Request, options?: Options & Abortable) =>
    run(method(input, options), options?.signal)

const iterating =
  <Request, Options, A>(method: (input: Request, options?: Options) => Stream.Stream<A, unknown>) =>
  (input: Request, options?: Options & Abortable): AsyncIterable<A> => {
    const signal = options?.signal
    const events = method(input, options)
    return Stream.toAsyncIterableWith(signal ? until(signal, events) : events, inheritance())
  }

const promiseClient = (client: Client, close: () => Promise<void>): PromiseClient => ({
  get card() {
    return client.card
  },
  interface: client.interface,
  idempotent: client.idempotent,
  effect: client,
  send: promising(client.send),
  start: promising(client.start),
  stream: iterating(client.stream),
  subscribe: iterating(client.subscribe),
  watch: iterating(client.watch),
  get: promising(client.get),
  list: promising(client.list),
  cancel: promising(client.cancel),
  createPushConfig: promising(client.createPushConfig),
  getPushConfig: promising(client.getPushConfig),
  listPushConfigs: promising(client.listPushConfigs),
  deletePushConfig: promising(client.deletePushConfig),
  extendedCard: promising(client.extendedCard),
  close,
  [Symbol.asyncDispose]: close
})

export const connect = (
  source: AgentSource,
  options: ClientOptions & Abortable = {}
): Promise<PromiseClient> => {
  const scope = Scope.makeUnsafe()
  const close = Scope.close(scope, Exit.void)
  const connected = make(source, options).pipe(
    Scope.provide(scope),
    Effect.onError(() => close),
    Effect.map((client) => promiseClient(client, () => Effect.runPromise(close)))
  )
  return run(connected, options.signal)
}

export const fetchCard = (
  source: AgentSource,
  options: ClientOptions & Abortable = {}
): Promise<P.AgentCard> => run(card(source, options), options.signal)
