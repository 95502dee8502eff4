/**
 * Runs the turns that this node has claimed. The log drives it: a turn starts when its claim is committed and is
 * stopped when the log shows the claim gone, whichever node's commit did that.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Schedule from "effect/Schedule"
import { type Command, failureReport, type RecoveryPolicy, type Report } from "../../domain/task/commands.ts"
import { isWaiting, type TaskFold } from "../../domain/task/fold.ts"
import { toTask } from "../../domain/task/view.ts"
import type { Agent, AgentDescription } from "../../ports/agent/agent.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { Roster } from "../../support/roster.ts"
import type { Settings } from "../settings.ts"
import { WaitGroup } from "../../support/wait-group.ts"
import { attempt } from "./attempt.ts"
import { Emitter } from "./emitter.ts"
import { eventsOf } from "./reads.ts"

interface Run {
  readonly task: OpenTask
  readonly agent: AgentDescription
  readonly claim: number
  readonly deadline: number
  readonly emitter: Emitter
  fiber?: Fiber.Fiber<unknown>
  /** The worker, not the agent, is ending this turn. */
  aborted?: boolean
}

export const makeWorker = Effect.fnUntraced(function* <R>(
  ledger: Ledger,
  agents: ReadonlyMap<string, Agent<R>>,
  settings: Settings
) {
  const { limits } = settings
  const clock = yield* Clock.Clock
  const fork = yield* FiberSet.makeRuntime()
  const runDetached = Effect.runForkWith(yield* Effect.context<R>())
  /** In the order in which they started, and so of their deadlines. */
  const runs = new Roster<string, Run>()
  /** Turns that are running or being claimed. */
  const slots = new WaitGroup()
  /** Fibers that run the agent's code. They belong to no scope, which one that cannot be interrupted would never let close. */
  const agentFibers = new WaitGroup()
  let stopping = false
  let handingOver = false
  /** Older tasks are waiting, so a new one must not jump the queue. */
  let backlog = false

  const policyOf = ({ onCrash = "fail", resumeVersion }: AgentDescription): RecoveryPolicy => ({
    onCrash,
    resumeVersion,
    maxAttempts: limits.attempts
  })

  const forkAgent = (effect: Effect.Effect<unknown, never, R>) => {
    agentFibers.enter()
    const fiber = runDetached(effect)
    fiber.addObserver(agentFibers.leave)
    return fiber
  }

  const room = () => (settings.runsTurns && !stopping ? Math.max(0, limits.runningTurns - slots.count) : 0)

  const freeSlot = () => {
    slots.leave()
    if (backlog) ledger.workWaiting.openUnsafe()
  }

  const claim = (task: OpenTask, agent: AgentDescription, then?: () => void) => {
    slots.enter()
    const command: Command = { type: "Claim", worker: ledger.nodeId, policy: policyOf(agent) }
    ledger.enqueue(task, {
      command,
      settle: () => {
        freeSlot()
        then?.()
      }
    })
  }

  /** Ends a turn over its agent's head, and keeps at it until the log has the ending or the claim is gone. */
  const abort = (run: Run, command: Command) => {
    if (run.aborted) return
    run.aborted = run.emitter.isOver = true
    run.fiber?.interruptUnsafe()
    const tryToStore = Effect.suspend(() =>
      runs.get(run.task.id) === run
        ? Effect.as(ledger.submit(run.task, { command }), true)
        : Effect.succeed(false)
    )
    fork(
      Effect.repeat(tryToStore, { while: (wasRunning) => wasRunning, schedule: Schedule.spaced("1 second") })
    )
  }

  const fail = (run: Run, emission: Report) => abort(run, { type: "Emit", claim: run.claim, emission })

  const handOver = (run: Run) =>
    abort(run, { type: "Release", claim: run.claim, reason: "handover", policy: policyOf(run.agent) })

  const start = (task: OpenTask, claim: number) => {
    const { turn, scope } = task.fold
    const agent = agents.get(scope.agent)
    if (turn === undefined || agent === undefined) return
    const emitter = new Emitter(ledger, task, claim, (error) => {
      if (!run.aborted)
        fork(
          Effect.annotateLogs(
            Effect.logError(`The agent's output was not stored: ${error.message}`),
            "taskId",
            task.id
          )
        )
      fail(run, failureReport("internal", "The agent's output could not be stored."))
    })
    const run: Run = {
      task,
      agent,
      claim,
      emitter,
      deadline: clock.currentTimeMillisUnsafe() + limits.turnMillis
    }
    runs.set(task.id, run)
    ledger.tasks.hold(task.id)
    slots.enter()
    if (handingOver) handOver(run)
    else run.fiber = forkAgent(attempt(ledger, agent, task, turn, claim, emitter))
  }

  const cleanUpCanceled = ({ view, scope }: TaskFold, stopped: Effect.Effect<unknown> = Effect.void) => {
    const onCancel = agents.get(scope.agent)?.onCancel
    if (onCancel === undefined) return
    const steps = Effect.map(eventsOf(ledger, view.id), (events) =>
      events.filter((event) => event.type === "StepRecorded")
    )
    forkAgent(
      stopped.pipe(
        Effect.andThen(() =>
          onCancel({ task: toTask(view), tenant: scope.tenant, owner: scope.owner, steps })
        ),
        Effect.catchCause((cause) =>
          Effect.annotateLogs(Effect.logError("onCancel failed", cause), "taskId", view.id)
        )
      )
    )
  }

  const stop = ({ task, emitter, fiber }: Run) => {
    runs.delete(task.id)
    emitter.isOver = true
    fiber?.interruptUnsafe()
    if (task.fold.view.status.state === "TASK_STATE_CANCELED")
      cleanUpCanceled(task.fold, fiber && Fiber.await(fiber))
    ledger.tasks.release(task)
    freeSlot()
  }

  ledger.tasks.observe((task) => {
    const { claim } = task.fold
    const run = runs.get(task.id)
    if (run && run.claim === claim?.id) return
    if (run) stop(run)
    if (claim?.worker === ledger.nodeId) start(task, claim.id)
    else if (isWaiting(task.fold)) ledger.workWaiting.openUnsafe()
  })

  // One timer serves all turns: it sleeps until the earliest deadline.
  const enforceTimeLimit = Effect.suspend(() => {
    const now = clock.currentTimeMillisUnsafe()
    for (const run of runs.values()) {
      if (run.deadline > now) return Effect.sleep(run.deadline - now)
      fail(run, failureReport("budget-exhausted", "The turn reached its time limit."))
    }
    return Effect.sleep(limits.turnMillis)
  })
  fork(Effect.forever(enforceTimeLimit))

  return {
    policyOf,
    room,
    claim,
    running: () => runs.size,
    hasRoom: () => !backlog && room() > 0,
    /** Claims in the commit that accepts the message, which spares the task a trip through the queue. */
    claimIfRoom: (task: OpenTask, agent: AgentDescription) => {
      if (room() === 0) backlog = true
      else if (!backlog) claim(task, agent)
    },
    setBacklog: (isBacklog: boolean) => {
      backlog = isBacklog
    },
    cleanUpCanceled: (fold: TaskFold) => cleanUpCanceled(fold),

    isStopping: () => stopping,
    stopClaiming: () => {
      stopping = true
    },
    /** Releases the resumable turns that are still running, and fails the others. */
    handOverAll: () => {
      handingOver = true
      for (const run of runs.values()) handOver(run)
    },
    /** No turn is claimed here. */
    released: slots.idle,
    /** None of the agents' code is running here. */
    quiet: agentFibers.idle
  }
})

export type Worker = Effect.Success<ReturnType<typeof makeWorker>>
