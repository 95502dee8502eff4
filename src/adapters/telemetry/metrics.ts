/** The engine's metrics, in Effect's registry. No label takes a value that a caller can choose. */
import * as Metric from "effect/Metric"
import type { Counter, Gauge } from "../../ports/telemetry.ts"

const seconds = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800]

export const requestDuration = Metric.histogram("a2a_request_duration_seconds", {
  description: "Time to an operation's answer, or to the start of its stream",
  boundaries: seconds
})

export const turnDuration = Metric.histogram("a2a_turn_duration_seconds", {
  description: "Time that one attempt at a turn ran",
  boundaries: seconds
})

export const commitDuration = Metric.histogram("a2a_commit_duration_seconds", {
  description: "Time to store one group of appends",
  boundaries: [0.0001, 0.00025, 0.0005, ...seconds.filter((bound) => bound <= 10)]
})

export const commitBatchSize = Metric.histogram("a2a_commit_batch_size", {
  description: "Tasks in one group of appends",
  boundaries: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
})

const counter = (name: Counter, description: string) =>
  Metric.counter(`a2a_${name}_total`, { description, incremental: true })

/** These have no labels, so they can be shown from zero, and an alert sees the first one. */
export const faultCounters = {
  takeovers: counter("takeovers", "Tasks that this node took from a worker whose lease had run out"),
  lost_leases: counter("lost_leases", "Times that this node's lease ran out"),
  event_loop_blocks: counter(
    "event_loop_blocks",
    "Times that the event loop stood still for a second or more"
  ),
  failed_writes: counter("failed_writes", "Groups of appends that the store failed"),
  late_timers: counter("late_timers", "Waits that ended two seconds or more after their time"),
  abandoned_clean_ups: counter("abandoned_clean_ups", "Tasks whose clean-up gave up on something")
}

export const counters: Record<Counter, Metric.Counter<number>> = {
  tasks: counter("tasks", "Tasks that this node ended"),
  turns: counter("turns", "Runs of a turn that this node ended"),
  ...faultCounters
}

const gauge = (name: Gauge, description: string) => Metric.gauge(`a2a_${name}`, { description })

export const gauges: Record<Gauge, Metric.Gauge<number>> = {
  running_turns: gauge("running_turns", "Turns running on this node"),
  waiting_turns: gauge("waiting_turns", "Turns waiting for a worker, in the whole store"),
  stranded_turns: gauge("stranded_turns", "Due turns whose version no live worker runs, in the whole store"),
  subscribers: gauge("subscribers", "Open streams on this node"),
  push_backlog: gauge("push_backlog", "Notifications owed to webhooks, in the whole store")
}
