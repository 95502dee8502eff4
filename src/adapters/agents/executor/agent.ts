/** An `AgentExecutor` written for the official SDK as an agent. */
import type * as Sdk from "@a2a-js/sdk"
import { type AgentExecutor, DefaultExecutionEventBus } from "@a2a-js/sdk/server"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type { StreamResponse } from "../../../domain/protocol/index.ts"
import type { Agent, AgentDescription } from "../../../ports/agent/agent.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { descriptionOf, requestContextOf, responseOf } from "./convert.ts"
import { makeRelay } from "./relay.ts"

const execute = Effect.fnUntraced(function* (executor: AgentExecutor, turn: Turn) {
  const context = requestContextOf(turn, yield* turn.referencedTasks)
  // `publish` cannot wait, so nothing can hold an executor back.
  const published = yield* Effect.acquireRelease(
    Queue.unbounded<StreamResponse, Cause.Done>(),
    Queue.shutdown
  )
  let last: StreamResponse | undefined
  let isFinished = false
  const fail = (error: unknown) => Queue.failCauseUnsafe(published, Cause.die(error))
  const finish = () => {
    isFinished = true
    Queue.endUnsafe(published)
  }
  const bus = new DefaultExecutionEventBus().on("finished", finish).on("event", (event) => {
    try {
      Queue.offerUnsafe(published, (last = responseOf(event)))
    } catch (error) {
      fail(error)
    }
  })
  executor.execute(context, bus).then(finish, fail)

  const { relay, finish: rest } = makeRelay(turn)
  yield* Stream.runForEach(Stream.fromQueue(published), (response) => {
    // Whether AUTH_REQUIRED parks the task shows only once the executor has had the chance to return.
    const settled =
      response.statusUpdate?.status.state === "TASK_STATE_AUTH_REQUIRED" ? Effect.yieldNow : Effect.void
    return Effect.flatMap(settled, () => relay(response, isFinished && response === last))
  })
  yield* rest
})

/**
 * `card` is the executor's own card, or a description like any agent's. `overrides` adds what a card cannot say.
 *
 * @example
 * import type { AgentExecutor } from "@a2a-js/sdk/server"
 * import { fromExecutor } from "a2a-ledger/executor"
 *
 * declare const executor: AgentExecutor
 * const greeter = fromExecutor(executor, { name: "Greeter", description: "Says hello" })
 */
export const fromExecutor = (
  executor: AgentExecutor,
  card: Sdk.AgentCard | AgentDescription,
  overrides?: Partial<AgentDescription>
): Agent => ({
  mayReply: true,
  ...("capabilities" in card ? descriptionOf(card) : card),
  ...overrides,
  run: (turn) => execute(executor, turn),
  // The task is canceled already, so whatever the executor publishes here goes nowhere.
  onCancel: ({ task }) => Effect.promise(() => executor.cancelTask(task.id, new DefaultExecutionEventBus()))
})
