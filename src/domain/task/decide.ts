/** The rules of a task's life: which events a command becomes, or why it is refused. */
import * as Data from "effect/Data"
import * as HashSet from "effect/HashSet"
import * as Result from "effect/Result"
import { sameScope } from "../caller.ts"
import {
  invalidField,
  type InvalidParams,
  TaskNotCancelable,
  type TaskNotFound,
  taskNotFound,
  UnsupportedOperation
} from "../protocol/errors.ts"
import { isInterrupted, type Message } from "../protocol/index.ts"
import { hasArtifact } from "./view.ts"
import {
  type Accept,
  type Command,
  type Emission,
  failureReport,
  type MessageDraft,
  type RecoveryPolicy,
  type Report
} from "./commands.ts"
import type { ArtifactUpdated, LogEvent } from "./events.ts"
import { hasEnded, isTask, isUndecided, type OpenTurn, type TaskFold } from "./fold.ts"

/** The command names a claim that is no longer the task's. This is what fences a stale worker. */
export class ClaimLost extends Data.TaggedError("ClaimLost") {}

export type Refusal = TaskNotFound | TaskNotCancelable | UnsupportedOperation | InvalidParams | ClaimLost

/** What a task that does not resume says when its worker has stopped. */
export const stoppedEarly = "The server stopped before the agent finished."

type Events = ReadonlyArray<LogEvent>
type Decision = Result.Result<Events, Refusal>

/** No events is a success too: there was nothing left to do. `now` is an ISO timestamp. */
export const decide = (fold: TaskFold, command: Command, now: string): Decision => {
  switch (command.type) {
    case "Accept":
      return accept(fold, command, now)
    case "Cancel":
      return cancel(fold, command.metadata, now)
    case "Claim":
      return Result.succeed(
        fold.turn && !fold.claim ? claim(fold, fold.turn, command.worker, command.policy, now) : []
      )
    case "Emit":
      return fold.claim?.id === command.claim
        ? Result.succeed(emit(fold, command.emission, now))
        : Result.fail(new ClaimLost())
    case "Release": {
      if (fold.claim?.id !== command.claim) return Result.fail(new ClaimLost())
      return Result.succeed(
        command.policy.onCrash === "resume"
          ? [{ type: "Released", reason: command.reason }]
          : report(fold, failureReport("transient", stoppedEarly), now)
      )
    }
  }
}

const accept = (fold: TaskFold, { scope, message, request, opening }: Accept, now: string): Decision => {
  const { id: taskId, status } = fold.view
  const contextId = opening?.contextId ?? fold.view.contextId
  if (opening === undefined) {
    if (!isTask(fold) || !sameScope(fold.scope, scope)) return Result.fail(taskNotFound())
    if ((message.contextId ?? contextId) !== contextId) {
      return Result.fail(invalidField("message.contextId", "Differs from the context of the task"))
    }
    if (!isInterrupted(status.state)) {
      const why = hasEnded(fold)
        ? `has ended as ${status.state} and takes no more messages`
        : "is still working on a message: wait until it asks for input, or cancel it"
      return Result.fail(new UnsupportedOperation({ message: `The task ${why}` }))
    }
  } else if (fold.version > 0) {
    return Result.fail(new UnsupportedOperation({ message: "The task exists already" }))
  }
  return Result.succeed([
    {
      type: "MessageAccepted",
      timestamp: now,
      scope,
      contextId,
      message: { ...message, contextId, taskId },
      request,
      mayReply: opening?.mayReply || undefined
    }
  ])
}

const cancel = (fold: TaskFold, metadata: Report["metadata"], now: string): Decision => {
  const { state } = fold.view.status
  if (!isTask(fold)) return Result.fail(taskNotFound())
  if (state === "TASK_STATE_CANCELED") return Result.succeed([])
  if (hasEnded(fold)) return Result.fail(new TaskNotCancelable({ message: `The task has ended as ${state}` }))
  return Result.succeed(report(fold, { type: "Report", state: "TASK_STATE_CANCELED", metadata }, now))
}

const working = (timestamp: string): LogEvent => ({
  type: "StatusChanged",
  status: { state: "TASK_STATE_WORKING", timestamp }
})

const claim = (
  fold: TaskFold,
  turn: OpenTurn,
  worker: string,
  policy: RecoveryPolicy,
  now: string
): Events => {
  if (turn.starts > 0 && (policy.onCrash !== "resume" || turn.resumeVersion !== policy.resumeVersion)) {
    return report(fold, failureReport("transient", "The agent changed while this task was interrupted."), now)
  }
  if (turn.attempts >= policy.maxAttempts) {
    return report(
      fold,
      failureReport("budget-exhausted", `The turn was interrupted ${turn.attempts} times.`),
      now
    )
  }
  const claimed: LogEvent = {
    type: "Claimed",
    worker,
    attempt: turn.attempts + 1,
    resumeVersion: policy.resumeVersion
  }
  return fold.view.status.state === "TASK_STATE_WORKING" || isUndecided(fold)
    ? [claimed]
    : [claimed, working(now)]
}

const emit = (fold: TaskFold, emission: Emission, now: string): Events => {
  switch (emission.type) {
    case "Report":
      return report(fold, emission, now)
    case "Reply":
      return isUndecided(fold)
        ? [{ type: "Replied", timestamp: now, message: agentMessage(fold, emission.message, undefined) }]
        : report(fold, { type: "Report", state: "TASK_STATE_COMPLETED", message: emission.message }, now)
    case "Write":
      return isUndecided(fold) ? [working(now), write(fold, emission.update)] : [write(fold, emission.update)]
    case "RecordStep":
      return [{ type: "StepRecorded", ...emission.step }]
  }
}

const agentMessage = (fold: TaskFold, draft: MessageDraft, taskId: string | undefined): Message => ({
  ...draft,
  messageId: draft.messageId ?? `${fold.view.id}-${fold.version + 1}`,
  contextId: fold.view.contextId,
  taskId,
  role: "ROLE_AGENT"
})

const report = (fold: TaskFold, { state, message, metadata, park }: Report, timestamp: string): Events => {
  const status = message
    ? { state, message: agentMessage(fold, message, fold.view.id), timestamp }
    : { state, timestamp }
  const changed: LogEvent = { type: "StatusChanged", status, metadata }
  return park && state === "TASK_STATE_AUTH_REQUIRED"
    ? [changed, { type: "Released", reason: "parked" }]
    : [changed]
}

// Peers disagree on appending to an unknown artifact, so a first chunk never asks for it.
const write = (fold: TaskFold, update: Omit<ArtifactUpdated, "type">): LogEvent => {
  const { artifactId } = update.artifact
  const append =
    update.append === true && hasArtifact(fold.view, artifactId) && !HashSet.has(fold.emptied, artifactId)
  return { type: "ArtifactUpdated", ...update, append: append || undefined }
}
