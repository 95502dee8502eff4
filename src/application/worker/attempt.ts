/** One attempt at a turn, from its claim to its ending. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type Emission, failureReport } from "../../domain/task/commands.ts"
import type { OpenTurn } from "../../domain/task/fold.ts"
import { planResumption, type Resumption } from "../../domain/task/resume.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import { Telemetry } from "../../ports/telemetry.ts"
import { CurrentTurn, TurnFailure } from "../../ports/agent/turn.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import type { Emitter } from "./emitter.ts"
import { eventsOf } from "./reads.ts"
import { Steps } from "./steps.ts"
import { RunningTurn } from "./turn.ts"

const completed: Emission = { type: "Report", state: "TASK_STATE_COMPLETED" }

// Plain JavaScript has no checker to say this.
const effectOf = <R>(returned: Effect.Effect<unknown, unknown, R>): Effect.Effect<unknown, unknown, R> =>
  Effect.isEffect(returned)
    ? returned
    : Effect.die(
        new TypeError(
          'An agent\'s run must return an Effect. For an async function, use agent() of "a2a-ledger/promise".'
        )
      )

/** Reads what earlier attempts did, and takes back what they left unfinished. */
const resume = Effect.fnUntraced(function* (ledger: Ledger, taskId: string, claim: number, emitter: Emitter) {
  const resumption = planResumption(taskId, (yield* eventsOf(ledger, taskId)).slice(0, claim))
  for (const update of resumption.resets) yield* emitter.emit({ type: "Write", update })
  return resumption
})

export const attempt = <R>(
  ledger: Ledger,
  agent: Agent<R>,
  task: OpenTask,
  open: OpenTurn,
  claim: number,
  emitter: Emitter
): Effect.Effect<void, never, R> => {
  const { view } = task.fold

  const run = (resumption: Resumption | undefined) => {
    const steps = new Steps(emitter, resumption)
    const turn = new RunningTurn({ ledger, task, open, start: resumption?.start ?? view, emitter, steps })
    return Effect.suspend(() => effectOf(agent.run(turn))).pipe(
      Effect.provideService(CurrentTurn, turn),
      Effect.scoped,
      Effect.andThen(() => steps.restore()),
      // Ending a turn interrupts it, which is no failure of the turn.
      Effect.catchCauseIf(
        (cause) => emitter.isOver && Cause.hasInterruptsOnly(cause),
        () => Effect.void
      )
    )
  }

  const conclude = (exit: Exit.Exit<void, unknown>) => {
    if (Exit.isSuccess(exit)) return Effect.sync(() => emitter.end(completed))
    if (emitter.isOver && Cause.hasInterruptsOnly(exit.cause)) return Effect.void
    const error = Cause.squash(exit.cause)
    const declared = error instanceof TurnFailure
    emitter.end(
      declared
        ? failureReport(error.failureClass, error.message)
        : failureReport("internal", "The agent failed.")
    )
    return declared && error.cause === undefined
      ? Effect.void
      : Effect.annotateLogs(Effect.logError("The agent failed", exit.cause), "taskId", task.id)
  }

  return Effect.withFiber((fiber) =>
    fiber.getRef(Telemetry).observe(
      {
        kind: "turn",
        name: agent.name,
        parent: open.request.trace,
        attributes: { taskId: task.id, attempt: open.attempts }
      },
      Effect.onExit(
        open.starts > 1 ? Effect.flatMap(resume(ledger, task.id, claim, emitter), run) : run(undefined),
        conclude
      )
    )
  ).pipe(Effect.ignoreCause)
}
