/** The same client for code that does not use Effect. It rejects with the same typed errors. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { inheritance } from "#client-platform"
import type { Client } from "../../application/client/client.ts"
import type { AgentCard } from "../../domain/protocol/index.ts"
import { failOnAbort } from "../../support/interruption.ts"
import { type AgentSource, card, type ClientOptions, make } from "./connect.ts"

export interface Abortable {
  /** Aborts the call, which then rejects with the signal's reason. It does not cancel the task. */
  readonly signal?: AbortSignal | undefined
}

type Awaitable<Outcome> =
  Outcome extends Effect.Effect<infer A, unknown>
    ? Promise<A>
    : Outcome extends Stream.Stream<infer A, unknown>
      ? AsyncIterable<A>
      : never

/** Each method gives a promise or an async iterable, and its second argument also takes a `signal`. */
type Promised<Service> = {
  readonly [Name in keyof Service]: Service[Name] extends (...args: infer Args) => infer Outcome
    ? (
        ...args: { [At in keyof Args]: At extends "1" ? Args[At] & Abortable : Args[At] }
      ) => Awaitable<Outcome>
    : Service[Name]
}

/** `Client` for code that does not use Effect. */
export interface PromiseClient extends Promised<Client>, AsyncDisposable {
  /** The same client as Effects and Streams. */
  readonly effect: Client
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

export const fetchCard = (source: AgentSource, options: ClientOptions & Abortable = {}): Promise<AgentCard> =>
  run(card(source, options), options.signal)
