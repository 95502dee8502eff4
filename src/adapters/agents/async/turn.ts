import { AsyncLocalStorage } from "node:async_hooks"
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Part } from "../../../domain/protocol/index.ts"
import { abortion } from "../../../ports/abortion.ts"
import type { Turn } from "../../../ports/turn.ts"
import type { AsyncTurn, Chunks } from "./types.ts"

type Services = Context.Context<Scope.Scope>

/** The services of the step that async code is inside, so that what it writes belongs to that step. */
const enclosingStep = new AsyncLocalStorage<{ readonly turn: Turn; readonly services: Services }>()

const streamOf = (chunks: Chunks): Stream.Stream<string | Part, unknown> =>
  typeof chunks === "object" && Symbol.asyncIterator in chunks
    ? Stream.fromAsyncIterable(chunks, identity)
    : Stream.fromIterable(chunks)

/** `onFault` hears of a bad emission, which the agent may not have awaited. */
export const asyncTurn = (
  turn: Turn,
  services: Services,
  ending: AbortController,
  onFault: (error: unknown) => void
): AsyncTurn => {
  const { signal } = ending

  const perform = async <A, E>(effect: Effect.Effect<A, E, Scope.Scope>): Promise<A> => {
    signal.throwIfAborted()
    const step = enclosingStep.getStore()
    const exit = await Effect.runPromiseExitWith(step?.turn === turn ? step.services : services)(effect, {
      signal
    })
    if (Exit.isSuccess(exit)) return exit.value
    if (!Cause.hasInterruptsOnly(exit.cause)) throw Cause.squash(exit.cause)
    ending.abort()
    throw signal.reason
  }

  // The turn's end rejects every promise under way. One that the agent has yet to await must not end the process.
  const handled = <A>(promise: Promise<A>, onError: (error: unknown) => void = () => {}) => {
    promise.catch((error: unknown) => signal.aborted || onError(error))
    return promise
  }

  const run = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>) => handled(perform(effect))

  const action =
    <Args extends ReadonlyArray<unknown>, A>(act: (...args: Args) => Effect.Effect<A>) =>
    (...args: Args) =>
      handled(perform(act(...args)), onFault)

  const insideStep = <A>(work: () => A | PromiseLike<A>) =>
    Effect.flatMap(Effect.context<Scope.Scope>(), (stepServices) =>
      // @effect-diagnostics-next-line unknownInEffectCatch:off -- the agent gets its own error back
      Effect.tryPromise({
        try: () => enclosingStep.run({ turn, services: stepServices }, async () => work()),
        catch: identity
      })
    )

  const actions = {
    signal,
    run,
    referencedTasks: () => run(turn.referencedTasks),
    earlierTasks: (limit) => run(turn.earlierTasks(limit)),
    step: (name, work) => run(turn.step(name, insideStep(work))),
    stream: (name, chunks, options) => {
      const opened = insideStep(() => (typeof chunks === "function" ? chunks() : chunks))
      return run(turn.stream(name, Stream.unwrap(Effect.map(opened, streamOf)), options))
    },
    delegate: (key, client, message) =>
      run(
        Effect.map(turn.delegate(key, client.effect, message), ({ taskId, events, result }) => ({
          taskId,
          events: Stream.toAsyncIterableWith(Stream.interruptWhen(events, abortion(signal)), services),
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

  return {
    ...turn,
    ...actions,
    get task() {
      return turn.task
    },
    get canceled() {
      return turn.canceled
    }
  }
}
