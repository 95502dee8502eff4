/** Giving one task's new events to a consumer's handler. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { TaskScope } from "../../domain/caller.ts"
import type { LogEvent } from "../../domain/task/events.ts"
import { isTerminal } from "../../domain/protocol/index.ts"
import type { Cursor, DueTask } from "../../ports/store/consumer-store.ts"
import { type LogEntry, readLog } from "./history.ts"

/** `taskId` and `version` together name the event, for a handler that must not count one twice. */
export interface ConsumedEvent extends LogEntry {
  readonly taskId: string
  readonly contextId: string
  readonly scope: TaskScope
}

const firstPauseMillis = 100
const longestPauseMillis = 60_000

const endsLog = (event: LogEvent) =>
  event.type === "Replied" ||
  event.type === "CleanedUp" ||
  (event.type === "StatusChanged" && isTerminal(event.status.state) && !event.cleanUp)

/** Gives a function that delivers a task's new events and returns its cursor, or nothing while it backs off after a failure. */
export const makeDelivery = <R>(
  name: string,
  handle: (event: ConsumedEvent) => Effect.Effect<unknown, unknown, R>
) => {
  const resting = new Map<string, { readonly until: number; readonly pause: number }>()

  return Effect.fnUntraced(function* ({ handled, ...task }: DueTask) {
    const { taskId } = task
    const rest = resting.get(taskId)
    if (rest && rest.until > (yield* Clock.currentTimeMillis)) return undefined
    let cursor: Cursor = { taskId, version: handled, finished: false }
    const exit = yield* Effect.exit(
      Stream.runForEach(readLog(taskId, handled), (entry) =>
        Effect.map(handle({ ...task, ...entry }), () => {
          cursor = { taskId, version: entry.version, finished: endsLog(entry.event) }
        })
      )
    )
    resting.delete(taskId)
    if (Exit.isSuccess(exit)) return cursor
    const pause =
      rest && cursor.version === handled ? Math.min(2 * rest.pause, longestPauseMillis) : firstPauseMillis
    resting.set(taskId, { until: (yield* Clock.currentTimeMillis) + pause, pause })
    yield* Effect.logWarning(
      `Consumer ${name} failed on version ${cursor.version + 1} of task ${taskId}, and will try again: ${Cause.pretty(exit.cause)}`
    )
    return cursor
  })
}
