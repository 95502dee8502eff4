/** One run of an agent on the real engine, with a memory store, the test clock and no ports. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/testing/TestClock"
import * as MemoryStore from "../../adapters/memory/store.ts"
import { pagesAfter } from "../../application/ledger/read.ts"
import { userMessage } from "../../application/client/message.ts"
import type { Content } from "../../domain/protocol/content.ts"
import { idempotency } from "../../domain/protocol/extensions.ts"
import { isInterrupted, type SendMessageResponse } from "../../domain/protocol/index.ts"
import { Engine } from "../../wiring/engine.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import type { FullStorage } from "../../ports/store/storage.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import { Violation } from "../report.ts"
import { spyOn } from "./spy.ts"

export interface Patience {
  readonly testClockMillis: number
  /** Waited after the test clock's time is used up, for work that is not on it. */
  readonly realMillis: number
}

const tickMillis = 250

/** Lets time pass until `isDone`, and tells whether it came to that. */
export const passTime = Effect.fnUntraced(function* (
  { testClockMillis, realMillis }: Patience,
  isDone: () => boolean
) {
  for (let passed = 0; passed < testClockMillis && !isDone(); passed += tickMillis) {
    yield* TestClock.adjust(Math.min(tickMillis, testClockMillis - passed))
  }
  for (let passed = 0; passed < realMillis && !isDone(); passed += 5)
    yield* TestClock.withLive(Effect.sleep(5))
  return isDone()
})

export const inTime = Effect.fnUntraced(function* <A, E>(patience: Patience, effect: Effect.Effect<A, E>) {
  const fiber = yield* Effect.forkScoped(effect)
  if (yield* passTime(patience, () => fiber.pollUnsafe() !== undefined)) return yield* Fiber.join(fiber)
  return yield* new Violation({ message: `it was still working after ${patience.testClockMillis / 1000} s` })
})

export const makeTrial = Effect.fnUntraced(function* <R>(
  original: Agent<R>,
  messages: ReadonlyArray<Content>
) {
  const { agent, seen } = spyOn(original)
  const storage = yield* Effect.context<FullStorage>()
  const store = Context.get(storage, TaskStore)
  const progress = { commits: 0, taskId: "" }

  /** `reached` completes with the commit numbered `at`. With `crash`, the engine hears nothing of its store from then on. */
  const startEngine = Effect.fnUntraced(function* ({ at = Infinity, crash = false, runsTurns = true } = {}) {
    const reached = yield* Deferred.make<void>()
    const hang = Effect.suspend(() => (crash && Deferred.isDoneUnsafe(reached) ? Effect.never : Effect.void))
    const append: typeof store.append = (appends) =>
      hang.pipe(
        Effect.andThen(store.append(appends)),
        Effect.tap(() => {
          progress.taskId = appends[0]?.row.id ?? progress.taskId
          return ++progress.commits === at
            ? Effect.andThen(Deferred.succeed(reached, undefined), hang)
            : Effect.void
        })
      )
    const layer = Engine.layer(agent, { role: runsTurns ? "all" : "api", lease: "3 seconds", drain: 0 })
    const scope = yield* Scope.make()
    const context = yield* Effect.orDie(
      Layer.buildWithScope(
        Layer.provide(layer, Layer.succeedContext(Context.add(storage, TaskStore, { ...store, append }))),
        scope
      )
    )
    // Detached, since an agent that cannot be stopped would hold this up for ever.
    const stop = Effect.forkDetach(Scope.close(scope, Exit.void), { startImmediately: true })
    yield* Effect.addFinalizer(() => stop)
    return { engine: Context.get(context, Engine), reached: Deferred.await(reached), stop }
  })

  /** Sends each message in turn while the task asks for more. The keys let a second engine pick the conversation up. */
  const converse = Effect.fnUntraced(function* (engine: Engine["Service"]) {
    let response: SendMessageResponse | undefined
    for (const [index, content] of messages.entries()) {
      const metadata = { [idempotency.metadataKey]: `agent-kit-message-${index}` }
      const message = userMessage(content, {
        messageId: `message-${index}`,
        taskId: response?.task?.id,
        metadata
      })
      response = yield* engine.send({ message })
      if (response.task === undefined || !isInterrupted(response.task.status.state)) break
    }
    return response ?? (yield* new Violation({ message: "no message was given" }))
  })

  const events = Effect.suspend(() => Stream.runCollect(pagesAfter(store, progress.taskId, 0))).pipe(
    Effect.map((pages) => pages.flatMap((page) => page.events))
  )
  return { seen, progress, startEngine, converse, events }
})

/** Gives a trial a clock and a store of its own, and keeps the engine's log of its failures quiet. */
export const isolated = <A, E, R>(trial: Effect.Effect<A, E, R>) =>
  Effect.provide(
    Effect.scoped(trial),
    Layer.provideMerge(MemoryStore.layer, Layer.merge(TestClock.layer(), Logger.layer([]))),
    { local: true }
  )
