/** The whole store at a glance. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { stateName } from "../../domain/protocol/content.ts"
import { taskStates } from "../../domain/protocol/index.ts"
import {
  countByState,
  currentHalts,
  failuresByCause,
  liveWorkers,
  queueStatus
} from "../operator/overview.ts"
import type { Commands } from "./commands.ts"
import type { Overview } from "./reports.ts"

/** Each failure is read at every poll. */
const most = { failures: 1_000, causes: 20 }

export const overview = Effect.fnUntraced(function* (commands: Commands) {
  const counts = yield* countByState()
  const causes = (yield* failuresByCause({}, most.failures)).slice(0, most.causes)
  const failed = (counts.TASK_STATE_FAILED ?? 0) + (counts.TASK_STATE_REJECTED ?? 0)
  return {
    states: taskStates.flatMap((state) => {
      const count = counts[state]
      return count ? { state, name: stateName(state), count } : []
    }),
    causes: causes.map((found) => {
      // Neither a query nor a command can hold a NUL, and `…` matches it.
      const group = { ...found, error: found.error.replaceAll("\0", "…") }
      return { ...group, actions: group.retried < group.count ? commands.retryAll(group) : [] }
    }),
    otherFailures: causes.reduce((left, { count }) => left - count, failed),
    queue: yield* queueStatus,
    workers: yield* liveWorkers,
    halts: (yield* currentHalts).map((halt) => ({ ...halt, actions: commands.lift(halt) })),
    actions: commands.haltAll(),
    now: yield* Clock.currentTimeMillis
  } satisfies Overview
})
