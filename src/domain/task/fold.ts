/** A task is the fold of its log. */
import * as HashSet from "effect/HashSet"
import * as Schema from "effect/Schema"
import { TaskScope } from "../caller.ts"
import { isTerminal, Message, Task, TaskState } from "../protocol/index.ts"
import { emptyView, type TaskView, toTask, viewOf, withArtifact, withMessage, withStatus } from "./view.ts"
import {
  type ArtifactUpdated,
  isVisible,
  type LogEvent,
  type MessageAccepted,
  TurnRequest
} from "./events.ts"

const Claim = Schema.Struct({ id: Schema.Int, worker: Schema.String })

const OpenTurn = Schema.Struct({
  acceptedAt: Schema.String,
  message: Schema.toType(Message),
  request: TurnRequest,
  /** The state in which a follow-up found the task. */
  previousState: Schema.optionalKey(Schema.toType(TaskState)),
  /** Attempts spent. A hand-over gives its attempt back. */
  attempts: Schema.Int,
  /** How often a worker has begun it. */
  starts: Schema.Int,
  resumeVersion: Schema.optionalKey(Schema.String)
})
export type OpenTurn = typeof OpenTurn.Type

/** A fold as plain JSON. */
export const FoldJson = Schema.Struct({
  /** Counts all events, and guards appends. 0 before the task exists. */
  version: Schema.Int,
  /** Counts the changes that a client can see. */
  generation: Schema.Int,
  scope: TaskScope,
  createdAt: Schema.String,
  mayReply: Schema.Boolean,
  /** The turn that is waiting or running; none while the task is parked or ended. */
  turn: Schema.optionalKey(OpenTurn),
  claim: Schema.optionalKey(Claim),
  reply: Schema.optionalKey(Schema.toType(Message)),
  /** Artifacts that a reset left blank: the next write replaces the blank. */
  emptied: Schema.Array(Schema.String),
  view: Schema.toType(Task)
})
export type FoldJson = typeof FoldJson.Type

export interface TaskFold extends Omit<FoldJson, "view" | "emptied"> {
  readonly emptied: HashSet.HashSet<string>
  readonly view: TaskView
}

export const toJson = (fold: TaskFold): FoldJson => ({
  ...fold,
  emptied: HashSet.isEmpty(fold.emptied) ? [] : [...fold.emptied].sort(),
  view: toTask(fold.view)
})

export const fromJson = (json: FoldJson): TaskFold => ({
  ...initial(json.view.id),
  ...json,
  emptied: HashSet.fromIterable(json.emptied),
  view: viewOf(json.view)
})

export const initial = (taskId: string): TaskFold => ({
  version: 0,
  generation: 0,
  scope: { agent: "", tenant: "", owner: "" },
  createdAt: "",
  mayReply: false,
  turn: undefined,
  claim: undefined,
  reply: undefined,
  emptied: HashSet.empty(),
  view: emptyView(taskId, "")
})

export const hasEnded = (fold: TaskFold) => isTerminal(fold.view.status.state)

export const isWaiting = (fold: TaskFold) => fold.turn !== undefined && fold.claim === undefined

/** The agent has not yet shown whether this is a task or a bare reply. */
export const isUndecided = (fold: TaskFold) => fold.mayReply && fold.generation === 1

/** Whether there is a task for a client to see. */
export const isTask = (fold: TaskFold) => fold.version > 0 && fold.reply === undefined && !isUndecided(fold)

type Draft = { -readonly [K in keyof TaskFold]: TaskFold[K] }

const endTurn = (next: Draft) => {
  next.turn = undefined
  next.claim = undefined
}

const accept = (
  next: Draft,
  { timestamp, scope, contextId, message, request, mayReply = false }: MessageAccepted
) => {
  const isFirst = next.version === 1
  if (isFirst) {
    next.scope = scope
    next.createdAt = timestamp
    next.mayReply = mayReply
    next.view = emptyView(next.view.id, contextId)
  }
  const previousState = isFirst ? undefined : next.view.status.state
  const state = isFirst ? "TASK_STATE_SUBMITTED" : "TASK_STATE_WORKING"
  next.view = withMessage(withStatus(next.view, { state, timestamp }), message)
  next.turn = { acceptedAt: timestamp, message, request, previousState, attempts: 0, starts: 0 }
  next.claim = undefined
}

const write = (next: Draft, { artifact, append, reset }: ArtifactUpdated) => {
  next.view = withArtifact(next.view, artifact, append)
  if (reset === "emptied") next.emptied = HashSet.add(next.emptied, artifact.artifactId)
  else if (!HashSet.isEmpty(next.emptied)) next.emptied = HashSet.remove(next.emptied, artifact.artifactId)
}

/** The fold after one more event, in constant time. `fold` itself is left as it was. */
export const evolve = (fold: TaskFold, event: LogEvent): TaskFold => {
  const next: Draft = { ...fold }
  next.version++
  if (isVisible(event)) next.generation++
  switch (event.type) {
    case "MessageAccepted":
      accept(next, event)
      break
    case "Claimed":
      next.claim = { id: next.version, worker: event.worker }
      next.turn &&= {
        ...next.turn,
        attempts: event.attempt,
        starts: next.turn.starts + 1,
        resumeVersion: event.resumeVersion
      }
      break
    case "Released":
      next.claim = undefined
      if (event.reason === "parked") endTurn(next)
      if (event.reason === "handover") next.turn &&= { ...next.turn, attempts: next.turn.attempts - 1 }
      break
    case "StatusChanged":
      next.view = withStatus(next.view, event.status, event.metadata)
      if (hasEnded(next) || event.status.state === "TASK_STATE_INPUT_REQUIRED") endTurn(next)
      break
    case "ArtifactUpdated":
      write(next, event)
      break
    case "Replied":
      next.reply = event.message
      next.view = withStatus(next.view, { state: "TASK_STATE_COMPLETED", timestamp: event.timestamp })
      endTurn(next)
      break
    case "StepRecorded":
      break
  }
  return next
}

export const foldEvents = (from: TaskFold, events: Iterable<LogEvent>): TaskFold => {
  let fold = from
  for (const event of events) fold = evolve(fold, event)
  return fold
}
