/**
 * Logs and counts what an operator must hear of. Tasks and turns are counted from this node's own commits: each is
 * made once, by one node, and a replay makes none.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { failureClassOf } from "../domain/protocol/extensions.ts"
import type { EventOf, LogEvent } from "../domain/task/events.ts"
import { evolve } from "../domain/task/evolve.ts"
import { hasEnded, type TaskFold, waitsOf } from "../domain/task/fold.ts"
import type { StoreError } from "../ports/store/task-store.ts"
import { type Counter, Telemetry } from "../ports/telemetry.ts"

export interface Monitor {
  /** This node has stored `events`, which led from one fold to the other. */
  readonly committed: (before: TaskFold, events: ReadonlyArray<LogEvent>, after: TaskFold) => void
  readonly writeFailed: (error: StoreError) => void
  readonly leaseLost: (silentMillis: number) => void
}

const lateMillis = 2_000
const blockedMillis = 1_000
const tickMillis = 250
/** A fault that comes in bursts is counted each time, and logged this often at most. */
const repeatMillis = 10_000

const seconds = (millis: number) => `${(millis / 1_000).toFixed(1)} s`

const stateOf = ({ view }: TaskFold) => view.status.state.replace("TASK_STATE_", "").toLowerCase()

/** How `event`, which took a turn from its worker, ended that run of it. */
const runOutcome = (event: LogEvent, after: TaskFold) => {
  if (event.type === "Suspended") return "suspended"
  if (event.type !== "Released" || event.reason === "parked") return stateOf(after)
  return event.reason === "crash" ? "crashed" : "handed_over"
}

const isRunning = ({ turn, claim }: TaskFold) => turn !== undefined && claim !== undefined

const endsClaim = (event: LogEvent) =>
  event.type === "Released" || (event.type === "StatusChanged" && event.status.state === "TASK_STATE_FAILED")

/** The run that meets an agent's error logs it, with its stack. */
const isAgentError = (event: LogEvent) =>
  event.type === "TurnFailed" && event.error.fields?.["_tag"] !== "TurnFailure"

export const makeMonitor = Effect.fnUntraced(function* (
  nodeId: string
): Effect.fn.Return<Monitor, never, Scope.Scope> {
  const { count } = yield* Telemetry
  const clock = yield* Clock.Clock
  const fork = yield* FiberSet.makeRuntime()
  const loggedAt = new Map<Counter, number>()

  const warn = (message: string, task?: TaskFold) =>
    fork(Effect.annotateLogs(Effect.logWarning(message), task ? { taskId: task.view.id } : {}))

  const recurring = (counter: Counter, message: string, task?: TaskFold) => {
    count?.(counter)
    const now = clock.currentTimeMillisUnsafe()
    if (Math.abs(now - (loggedAt.get(counter) ?? -Infinity)) < repeatMillis) return
    loggedAt.set(counter, now)
    warn(message, task)
  }

  const countRuns = (before: TaskFold, events: ReadonlyArray<LogEvent>) => {
    let fold = before
    for (const event of events) {
      // Most events are output, which ends no run and is not worth folding again.
      if (event.type === "ArtifactUpdated") continue
      const wasRunning = isRunning(fold)
      fold = evolve(fold, event)
      if (wasRunning && !isRunning(fold))
        count?.("turns", { agent: fold.scope.agent, outcome: runOutcome(event, fold) })
    }
  }

  const ended = (task: TaskFold, events: ReadonlyArray<LogEvent>) => {
    const failureClass = failureClassOf(task.view.status)
    count?.("tasks", { agent: task.scope.agent, outcome: stateOf(task), class: failureClass ?? "none" })
    if (failureClass && !events.some(isAgentError))
      warn(`The task has ended as ${stateOf(task)}, with the class ${failureClass}`, task)
  }

  const tookOver = (task: TaskFold, worker: string) =>
    recurring("takeovers", `The task is taken from the worker ${worker}, whose lease has run out`, task)

  const elapsed = (task: TaskFold, { id, timestamp }: EventOf<"WaitEnded">) => {
    const { dueAt = timestamp } = waitsOf(task).find((wait) => wait.id === id) ?? {}
    const late = Date.parse(timestamp) - Date.parse(dueAt)
    if (late >= lateMillis) recurring("late_timers", `A timer fired ${seconds(late)} late`, task)
  }

  const gaveUp = (task: TaskFold, what: ReadonlyArray<string>) => {
    count?.("abandoned_clean_ups")
    warn(`Clean-up has ended, and leaves to an operator: ${JSON.stringify(what)}`, task)
  }

  // On the machine's own time: a test's clock says nothing of the event loop.
  let tickedAt = performance.now()
  const ticker = setInterval(() => {
    const lag = performance.now() - tickedAt - tickMillis
    tickedAt = performance.now()
    if (lag >= blockedMillis) recurring("event_loop_blocks", `The event loop was blocked for ${seconds(lag)}`)
  }, tickMillis).unref()
  yield* Effect.addFinalizer(() => Effect.sync(() => clearInterval(ticker)))

  return {
    committed: (before, events, after) => {
      const { claim } = before
      // Nothing but a takeover lets one node release or fail what another has claimed.
      if (claim && claim.worker !== nodeId && events.some(endsClaim)) tookOver(after, claim.worker)
      for (const event of events) {
        if (event.type === "WaitEnded" && event.outcome === "elapsed") elapsed(before, event)
        else if (event.type === "CleanedUp" && event.gaveUp) gaveUp(after, event.gaveUp)
      }
      if (hasEnded(after) && !hasEnded(before)) ended(after, events)
      if (count) countRuns(before, events)
    },
    writeFailed: ({ message }) => recurring("failed_writes", `A write to the task store failed: ${message}`),
    leaseLost: (silentMillis) =>
      recurring(
        "lost_leases",
        `This node lost its lease, having not renewed it for ${seconds(silentMillis)}: others may have taken its tasks`
      )
  }
})
