/** An `AgentExecutor` written for the official SDK as an agent. */
import type * as Sdk from "@a2a-js/sdk"
import { type AgentExecutor, DefaultExecutionEventBus } from "@a2a-js/sdk/server"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { failureClassOf } from "../../../domain/protocol/extensions.ts"
import {
  type Artifact,
  isAtRest,
  type StreamResponse,
  type Task,
  type TaskArtifactUpdateEvent,
  type TaskStatus
} from "../../../domain/protocol/index.ts"
import type { Agent, AgentDescription } from "../../../ports/agent/agent.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { canonicalJson } from "../../../support/json.ts"
import { descriptionOf, requestContextOf, responseOf } from "./convert.ts"

/** Does on a turn what an executor's events say. */
const makeRelay = (turn: Turn) => {
  let isWorking = turn.previousState !== undefined
  let hasPublished = false
  /** Where the task comes to rest if the executor says no more. */
  let resting: TaskStatus | undefined

  const report = (
    status: TaskStatus,
    metadata: Schema.JsonObject | undefined,
    isLast: boolean
  ): Effect.Effect<void> => {
    const { state, message } = status
    const options = { metadata }
    const wasWorking = isWorking
    isWorking = !isAtRest(state)
    resting = state === "TASK_STATE_AUTH_REQUIRED" ? { state } : undefined
    switch (state) {
      case "TASK_STATE_COMPLETED":
        return turn.complete(message, options)
      case "TASK_STATE_INPUT_REQUIRED":
        return turn.ask(message, options)
      case "TASK_STATE_AUTH_REQUIRED":
        return isLast
          ? turn.askForAuth(message, options)
          : turn.awaitingAuth(message ?? "Authentication is required.", options)
      case "TASK_STATE_CANCELED":
        return turn.cancel(message, options)
      case "TASK_STATE_FAILED":
        return turn.fail(message ?? "The agent failed.", failureClassOf(status))
      case "TASK_STATE_REJECTED":
        return turn.reject(message ?? "The agent declined the task.")
      default:
        return wasWorking && !message && !metadata ? Effect.void : turn.status(message, options)
    }
  }

  const write = (
    { artifactId, parts, ...details }: Artifact,
    { append, lastChunk, metadata }: Partial<TaskArtifactUpdateEvent> = {}
  ) =>
    (append ? turn.append : turn.artifact)(artifactId, parts, {
      ...details,
      lastChunk,
      updateMetadata: metadata
    })

  // A follow-up often starts by publishing the task as it found it, so a task's own status ends nothing yet.
  const adopt = Effect.fnUntraced(function* ({ status, artifacts = [], metadata }: Task) {
    const restsHere = isAtRest(status.state)
    yield* report(restsHere ? { state: "TASK_STATE_WORKING" } : status, metadata, false)
    if (restsHere) resting = status
    for (const artifact of artifacts) {
      const known = turn.task.artifacts?.find(({ artifactId }) => artifactId === artifact.artifactId)
      if (canonicalJson(known) !== canonicalJson(artifact)) yield* write(artifact)
    }
  })

  return {
    /** `isLast`: the executor has returned, and no event is behind this one. */
    relay: (
      { task, message, statusUpdate, artifactUpdate }: StreamResponse,
      isLast: boolean
    ): Effect.Effect<void> => {
      hasPublished = true
      if (task) return adopt(task)
      if (message) return turn.reply(message)
      if (statusUpdate) return report(statusUpdate.status, statusUpdate.metadata, isLast)
      return artifactUpdate ? write(artifactUpdate.artifact, artifactUpdate) : Effect.void
    },
    finish: Effect.suspend(() => {
      if (!hasPublished)
        return Effect.die(new Error("The executor returned without publishing a task or a message"))
      return resting ? report(resting, undefined, true) : Effect.void
    })
  }
}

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
