/** Does on a turn what an executor's events say. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { canonicalJson } from "../../../support/json.ts"
import { failureClassOf } from "../../../domain/protocol/extensions.ts"
import {
  type Artifact,
  isAtRest,
  type StreamResponse,
  type Task,
  type TaskArtifactUpdateEvent,
  type TaskStatus
} from "../../../domain/protocol/index.ts"
import type { Turn } from "../../../ports/agent/turn.ts"

export const makeRelay = (turn: Turn) => {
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
