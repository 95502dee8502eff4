/** Finding work: tasks that wait for a worker, and tasks whose worker has died. */
import * as Effect from "effect/Effect"
import type { AgentDescription } from "../../ports/agent/agent.ts"
import { Leases } from "../../ports/store/leases.ts"
import { Wakeups } from "../../ports/store/wakeups.ts"
import type { Lease } from "./lease.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import type { Worker } from "./worker.ts"

const batchSize = 256

export const findWork = Effect.fnUntraced(function* (
  ledger: Ledger,
  worker: Worker,
  lease: Lease,
  agents: ReadonlyMap<string, AgentDescription>
) {
  const leases = yield* Leases
  const { pollMillis } = yield* Wakeups
  const agentNames = [...agents.keys()]

  /** Loads the tasks at once, acts on each, and tells whether any log grew. One damaged task holds up no other. */
  const actOn = Effect.fnUntraced(function* (
    taskIds: ReadonlyArray<string>,
    act: (task: OpenTask, agent: AgentDescription) => Effect.Effect<unknown>
  ) {
    if (taskIds.length === 0) return false
    const held = yield* Effect.forEach(taskIds, ledger.hold)
    const stored = yield* ledger.store.load(taskIds)
    const grown = yield* Effect.forEach(
      held,
      Effect.fnUntraced(
        function* (task: OpenTask) {
          yield* ledger.tasks.adopt(task, stored.get(task.id))
          const { version, scope } = task.fold
          const agent = agents.get(scope.agent)
          if (agent) yield* act(task, agent)
          return task.fold.version > version
        },
        Effect.catch((error) => Effect.as(Effect.logError(error.message), false))
      ),
      { concurrency: "unbounded" }
    )
    return grown.includes(true)
  }, Effect.scoped)

  const claimWaiting = Effect.gen(function* () {
    yield* ledger.workWaiting.await
    ledger.workWaiting.closeUnsafe()
    const wanted = Math.min(worker.room(), batchSize)
    if (wanted === 0) return worker.setBacklog(true)
    const taskIds = yield* leases.offerWaiting(agentNames, wanted)
    worker.setBacklog(taskIds.length === wanted)
    const claimed = yield* actOn(taskIds, (task, agent) =>
      Effect.callback<void>((resume) =>
        worker.room() > 0 ? worker.claim(task, agent, () => resume(Effect.void)) : resume(Effect.void)
      )
    )
    // Without progress, asking again at once would only spin.
    if (taskIds.length > 0 && !claimed) yield* Effect.sleep(Math.min(pollMillis, 100))
    else if (taskIds.length === wanted) ledger.workWaiting.openUnsafe()
  })

  const reapOrphans = Effect.gen(function* () {
    while (lease.mayJudgeOthers()) {
      const orphans = new Map(
        (yield* leases.orphans(agentNames, batchSize)).map(({ taskId, worker }) => [taskId, worker])
      )
      const released = yield* actOn([...orphans.keys()], (task, agent) => {
        const { claim } = task.fold
        if (claim === undefined || claim.worker !== orphans.get(task.id) || claim.worker === ledger.nodeId)
          return Effect.void
        return ledger.submit(task, {
          command: { type: "Release", claim: claim.id, reason: "crash", policy: worker.policyOf(agent) }
        })
      })
      if (orphans.size < batchSize || !released) return
    }
  })

  // A store error only delays these: the lease reports the outage, and the next round tries again.
  const forever = (round: Effect.Effect<unknown, unknown>) =>
    Effect.forkScoped(Effect.forever(Effect.ignore(round)))
  yield* forever(claimWaiting)
  yield* forever(Effect.delay(ledger.workWaiting.open, pollMillis))
  yield* forever(Effect.delay(reapOrphans, lease.millis / 6))
})
