/** A signal from a process that has the store and no engine. */
import * as Effect from "effect/Effect"
import { defaultLimits, type Limits } from "../../domain/limits.ts"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { TaskStore } from "../../ports/store/task-store.ts"
import type { Wakeups } from "../../ports/store/wakeups.ts"
import { makeLedger } from "../ledger/ledger.ts"
import { makeSignal, type SendSignalOptions } from "../ledger/signal.ts"

/** The options of `signalTask`. */
export interface SignalTaskOptions extends SendSignalOptions {
  /** A store does not know its nodes' limits. Give those that they have changed. */
  readonly limits?: Partial<Limits> | undefined
}

/**
 * Gives a task a signal, as `engine.signal` does. Running nodes see it within a second.
 *
 * @example
 * import { signalTask } from "a2a-ledger"
 * import * as SqliteStore from "a2a-ledger/sqlite"
 * import { Effect } from "effect"
 *
 * const approve = (taskId: string) => signalTask(taskId, "approve", true, { by: "ada" })
 * await Effect.runPromise(Effect.provide(approve("t-1"), SqliteStore.layer({ filename: "tasks.db" })))
 */
export const signalTask = (
  taskId: string,
  name: string,
  value?: unknown,
  { key, by = "operator", limits: given }: SignalTaskOptions = {}
): Effect.Effect<void, A2AError, TaskStore | Wakeups> => {
  const limits = { ...defaultLimits, ...given }
  return Effect.scoped(
    Effect.flatMap(makeLedger(limits), (ledger) =>
      makeSignal(ledger, limits)({ taskId, name, value, key, by })
    )
  )
}
