/** Halts: putting and lifting one, and how a node obeys them. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { TaskScope } from "../../domain/caller.ts"
import { operatorsCancel } from "../../domain/task/commands.ts"
import { hasEnded } from "../../domain/task/fold.ts"
import type { Archive } from "../../ports/store/archive.ts"
import { covers, type Halt, Halts, type HaltTarget, targetId } from "../../ports/store/halts.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import type { Wakeups } from "../../ports/store/wakeups.ts"
import { supervise } from "../../support/supervise.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { cancelTasks } from "./cancel.ts"

/** Who halts, and why. */
export interface HaltOptions {
  /** Who asks. `operator` unless given. */
  readonly by?: string | undefined
  /** For other operators. No caller is told it. */
  readonly reason?: string | undefined
}

const pollMillis = 1_000

/** Until every node that reaches the store has seen a change. */
export const untilNodesKnow = Effect.sleep(pollMillis + 100)

/**
 * Refuses the sends of everything, an agent or a tenant until `liftHalt`, and cancels its unfinished tasks. It takes
 * a little over a second, and nodes obey by the time it ends. `canceled` leaves out what a node canceled first.
 *
 * @example
 * yield* halt({ tenant: "acme" }, { by: "ada", reason: "Runaway spend" })
 */
export const halt = Effect.fnUntraced(function* (
  { agent, tenant }: HaltTarget,
  { by = "operator", reason }: HaltOptions = {}
): Effect.fn.Return<{ readonly canceled: number }, StoreError, Halts | Archive | TaskStore | Wakeups> {
  const at = yield* Clock.currentTimeMillis
  yield* (yield* Halts).put({ agent, tenant, at, by, reason })
  const [canceled] = yield* Effect.all([Stream.runCount(cancelTasks({ agent, tenant })), untilNodesKnow], {
    concurrency: 2
  })
  // Nodes have accepted messages until they knew. A minute allows for their clocks.
  const late = yield* Stream.runCount(cancelTasks({ agent, tenant, since: new Date(at - 60_000) }))
  return { canceled: canceled + late }
})

/** Lifts the halt of exactly this target, and gives it if there was one. Nodes obey by the time this ends. */
export const liftHalt = Effect.fnUntraced(function* (
  target: HaltTarget
): Effect.fn.Return<Halt | undefined, StoreError, Halts> {
  const halts = yield* Halts
  const lifted = (yield* halts.list).find((one) => targetId(one) === targetId(target))
  if (lifted) yield* Effect.andThen(halts.remove(target), untilNodesKnow)
  return lifted
})

export type IsHalted = (scope: TaskScope) => boolean

/** A node cancels each halted task that it has in hand or comes to load, in case the operator's process has died. */
export const obeyHalts = Effect.fnUntraced(function* (ledger: Ledger) {
  const store = yield* Effect.serviceOption(Halts)
  let halts: ReadonlyArray<Halt> = []
  const isHalted: IsHalted = (scope) => halts.some((one) => covers(one, scope))
  if (Option.isNone(store)) return isHalted

  const cancelIfHalted = (task: OpenTask) => {
    const { fold } = task
    if (fold.version > 0 && !task.isShed && isHalted(fold.scope) && !hasEnded(fold))
      ledger.enqueue(task, { command: operatorsCancel, settle: () => {} })
  }
  const look = Effect.map(store.value.list, (stored) => {
    halts = stored
    if (halts.length > 0) ledger.tasks.all().forEach(cancelIfHalted)
  })

  yield* look
  ledger.tasks.observe(cancelIfHalted)
  // In an outage the halts stay as they were.
  const keepLooking = Effect.schedule(Effect.ignore(look), Schedule.fixed(pollMillis))
  yield* supervise("The poll for halts", keepLooking)
  return isHalted
})
