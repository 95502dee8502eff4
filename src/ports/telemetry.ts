/** Where the engine reports what it does. The default does nothing and costs nothing. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { TraceContext } from "../domain/caller.ts"
import type { Report } from "../domain/task/commands.ts"

export interface Activity {
  readonly kind: "operation" | "turn" | "step"
  readonly name: string
  /** The trace to continue, where it came from another process or from the log. */
  readonly parent?: TraceContext | undefined
  readonly attributes: Readonly<Record<string, string | number>>
  /** How a turn has ended, once it has. It can fail its task without failing as an effect. */
  readonly report?: () => Report | undefined
}

export type Gauge = "running_turns" | "waiting_turns" | "stranded_turns" | "subscribers" | "push_backlog"

export type Counter =
  | "tasks"
  | "turns"
  | "takeovers"
  | "lost_leases"
  | "event_loop_blocks"
  | "failed_writes"
  | "late_timers"
  | "abandoned_clean_ups"

export interface Telemetry {
  readonly observe: <A, E, R>(activity: Activity, effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** The trace to hand on from inside `observe`: that of its span, or `incoming` where no spans are made. */
  readonly traceHere: (incoming: TraceContext | undefined) => Effect.Effect<TraceContext | undefined>
  readonly committed: (tasks: number, millis: number) => void
  /** Adds one. No label may take a value that a caller can choose. */
  readonly count?: (name: Counter, labels?: Readonly<Record<string, string>>) => void
  /** Reads a figure on demand, for as long as the scope lasts. */
  readonly gauge:
    | ((name: Gauge, read: Effect.Effect<number>) => Effect.Effect<void, never, Scope.Scope>)
    | undefined
}

export const Telemetry = Context.Reference<Telemetry>("a2a-ledger/Telemetry", {
  defaultValue: () => ({
    observe: (_, effect) => effect,
    traceHere: Effect.succeed,
    committed: () => {},
    gauge: undefined
  })
})

export const traceIdOf = ({ traceparent }: TraceContext) => traceparent.slice(3, 35)
