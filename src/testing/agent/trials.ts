/** The ways in which the kit runs an agent: left alone, canceled and crashed. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Content } from "../../domain/protocol/content.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import { inTime, isolated, makeTrial, passTime, type Patience } from "./trial.ts"

export interface Subject<R> {
  readonly agent: Agent<R>
  readonly messages: ReadonlyArray<Content>
  readonly patience: Patience
}

/** How long an agent has to stop, and how long stray work is watched for after a turn. */
export const graceMillis = 5_000

export const undisturbed = Effect.fnUntraced(function* <R>({ agent, messages, patience }: Subject<R>) {
  const { seen, progress, startEngine, converse, events } = yield* makeTrial(agent, messages)
  const { engine } = yield* startEngine()
  const response = yield* Effect.result(inTime(patience, converse(engine)))
  yield* passTime({ testClockMillis: graceMillis, realMillis: 20 }, () => false)
  return { response, seen, commits: progress.commits, events: yield* Effect.orDie(events) }
}, isolated)

/** Cancels once the commit numbered `at` is stored; at 0, while the task still waits for a worker. */
export const canceledAt = Effect.fnUntraced(function* <R>(
  { agent, messages, patience }: Subject<R>,
  at: number
) {
  const { seen, progress, startEngine, converse } = yield* makeTrial(agent, messages)
  const { engine, reached } = yield* startEngine({ at: Math.max(at, 1), runsTurns: at > 0 })
  yield* Effect.forkScoped(converse(engine))
  const cancel = Effect.suspend(() => {
    const wasWorking = seen.active > 0
    return Effect.as(engine.cancel({ id: progress.taskId }), wasWorking)
  })
  const canceled = yield* Effect.result(
    inTime(patience, reached.pipe(Effect.andThen(Effect.yieldNow), Effect.andThen(cancel)))
  )
  // The clean-up is a worker's to do.
  if (at === 0)
    yield* Effect.andThen(
      startEngine(),
      passTime({ testClockMillis: 1_000, realMillis: 0 }, () => seen.active > 0)
    )
  const stopped = yield* passTime({ ...patience, testClockMillis: graceMillis }, () => seen.active === 0)
  return {
    seen,
    stopped,
    canceled: Result.isSuccess(canceled),
    wasWorking: Result.getOrElse(canceled, () => false)
  }
}, isolated)

/** Loses the engine once the commit numbered `at` is stored, and lets another take over. */
export const crashedAt = Effect.fnUntraced(function* <R>(
  { agent, messages, patience }: Subject<R>,
  at: number
) {
  const { startEngine, converse, events } = yield* makeTrial(agent, messages)
  const first = yield* startEngine({ at, crash: true })
  yield* inTime(patience, Effect.andThen(Effect.raceFirst(first.reached, converse(first.engine)), first.stop))
  const { engine } = yield* startEngine()
  const response = yield* inTime(
    { ...patience, testClockMillis: patience.testClockMillis + graceMillis },
    converse(engine)
  )
  return { response, events: yield* events }
}, isolated)
