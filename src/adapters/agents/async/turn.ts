import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Part } from "../../../domain/protocol/index.ts"
import { failOnAbort } from "../../../support/interruption.ts"
import { type Enclosure, enclosingTurn } from "../../../ports/agent/enclosing-turn.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import type { AsyncTurn, Chunks } from "./types.ts"

/** The engine must not inherit a turn: what it runs next may be another caller's. */
const outside = <A>(work: () => A) => enclosingTurn.run(undefined, work)

/** A generator runs wherever it is asked for its next element, so it is asked from inside its step. */
const pulledInside = <A>(step: Enclosure, chunks: AsyncIterable<A>): AsyncIterable<A> => ({
  [Symbol.asyncIterator]: () => {
    const iterator = chunks[Symbol.asyncIterator]()
    return {
      next: () => enclosingTurn.run(step, () => iterator.next()),
      return: iterator.return?.bind(iterator)
    }
  }
})

const streamOf = (step: Enclosure, chunks: Chunks): Stream.Stream<string | Part, unknown> =>
  typeof chunks === "object" && Symbol.asyncIterator in chunks
    ? Stream.fromAsyncIterable(pulledInside(step, chunks), identity)
    : Stream.fromIterable(chunks)

/** A class, since V8 keeps an object literal's getters in the old generation, and with them the whole turn. */
class LiveFacts {
  readonly #turn: Turn

  constructor(turn: Turn) {
    this.#turn = turn
  }

  get task() {
    return this.#turn.task
  }

  get canceled() {
    return this.#turn.canceled
  }
}

/** `onFault` hears of a bad emission, which the agent may not have awaited. */
export const asyncTurn = (
  turn: Turn,
  services: Enclosure["services"],
  ending: AbortController,
  onFault: (error: unknown) => void
): AsyncTurn => {
  const { signal } = ending

  const perform = async <A, E>(effect: Effect.Effect<A, E, Scope.Scope>): Promise<A> => {
    signal.throwIfAborted()
    // What is written inside a step belongs to that step.
    const step = enclosingTurn.getStore()
    const runExit = Effect.runPromiseExitWith(step?.signal === signal ? step.services : services)
    const exit = await outside(() => runExit(effect, { signal }))
    if (Exit.isSuccess(exit)) return exit.value
    if (!Cause.hasInterruptsOnly(exit.cause)) throw Cause.squash(exit.cause)
    outside(() => ending.abort())
    throw signal.reason
  }

  // The turn's end rejects every promise under way. One that the agent has yet to await must not end the process.
  const handled = <A>(promise: Promise<A>, onError: (error: unknown) => void = () => {}) => {
    promise.catch((error: unknown) => signal.aborted || outside(() => onError(error)))
    return promise
  }

  const run = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>) => handled(perform(effect))

  const action =
    <Args extends ReadonlyArray<unknown>, A>(act: (...args: Args) => Effect.Effect<A>) =>
    (...args: Args) =>
      handled(perform(act(...args)), onFault)

  const insideStep = <A>(work: (step: Enclosure) => A | PromiseLike<A>) =>
    Effect.flatMap(Effect.context<Scope.Scope>(), (stepServices) => {
      const step = { services: stepServices, signal }
      // @effect-diagnostics-next-line unknownInEffectCatch:off -- the agent gets its own error back
      return Effect.tryPromise({
        try: () => enclosingTurn.run(step, async () => work(step)),
        catch: identity
      })
    })

  const actions = {
    signal,
    run,
    referencedTasks: () => run(turn.referencedTasks),
    earlierTasks: (limit) => run(turn.earlierTasks(limit)),
    step: (name, work) =>
      run(
        turn.step(
          name,
          insideStep(() => work())
        )
      ),
    stream: (name, chunks, options) => {
      const opened = insideStep(async (step) =>
        streamOf(step, await (typeof chunks === "function" ? chunks() : chunks))
      )
      return run(turn.stream(name, Stream.unwrap(opened), options))
    },
    delegate: (key, client, message) =>
      run(
        Effect.map(turn.delegate(key, client.effect, message), ({ taskId, events, result }) => ({
          taskId,
          events: Stream.toAsyncIterableWith(Stream.interruptWhen(events, failOnAbort(signal)), services),
          result: () => run(result)
        }))
      ),
    artifact: action(turn.artifact),
    append: action(turn.append),
    status: action(turn.status),
    awaitingAuth: action(turn.awaitingAuth),
    ask: action(turn.ask),
    askForAuth: action(turn.askForAuth),
    reply: action(turn.reply),
    complete: action(turn.complete),
    reject: action(turn.reject),
    fail: action(turn.fail),
    cancel: action(turn.cancel)
  } satisfies Partial<AsyncTurn>

  return Object.assign(new LiveFacts(turn), { ...turn, ...actions })
}
