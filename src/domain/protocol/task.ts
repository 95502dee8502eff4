/** Tasks, messages, artifacts and their updates (A2A 1.0 §4.1, §4.2). */
import * as Schema from "effect/Schema"
import {
  Base64,
  Id,
  Json,
  optionalBoolean,
  optionalId,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoEnum,
  protoMessage,
  Timestamp
} from "./protojson.ts"

export const taskStates = [
  "TASK_STATE_UNSPECIFIED",
  "TASK_STATE_SUBMITTED",
  "TASK_STATE_WORKING",
  "TASK_STATE_COMPLETED",
  "TASK_STATE_FAILED",
  "TASK_STATE_CANCELED",
  "TASK_STATE_INPUT_REQUIRED",
  "TASK_STATE_REJECTED",
  "TASK_STATE_AUTH_REQUIRED"
] as const
export const TaskState = protoEnum(taskStates, 0)
export type TaskState = typeof TaskState.Type

export const isTerminal = (state: TaskState) =>
  state === "TASK_STATE_COMPLETED" ||
  state === "TASK_STATE_FAILED" ||
  state === "TASK_STATE_CANCELED" ||
  state === "TASK_STATE_REJECTED"

export const isInterrupted = (state: TaskState) =>
  state === "TASK_STATE_INPUT_REQUIRED" || state === "TASK_STATE_AUTH_REQUIRED"

/** The states at which a blocking send returns. */
export const isAtRest = (state: TaskState) => isTerminal(state) || isInterrupted(state)

export const Role = protoEnum(["ROLE_USER", "ROLE_AGENT"], 1)
export type Role = typeof Role.Type

export const Part = protoMessage(
  {
    text: optionalString,
    raw: Schema.optionalKey(Base64),
    url: optionalString,
    data: Schema.optionalKey(Json),
    metadata: optionalStruct,
    filename: optionalString,
    mediaType: optionalString
  },
  { oneOf: ["text", "raw", "url", "data"], nullable: "data" }
)
export type Part = typeof Part.Type

export const Parts = Schema.Array(Part).check(
  Schema.isMinLength(1, { message: "Expected at least one part" })
)

export const Message = protoMessage({
  messageId: Id,
  contextId: optionalId,
  taskId: optionalId,
  role: Role,
  parts: Parts,
  metadata: optionalStruct,
  extensions: optionalStrings,
  referenceTaskIds: Schema.optionalKey(Schema.Array(Id))
})
export type Message = typeof Message.Type

export const Artifact = protoMessage({
  artifactId: Id,
  name: optionalString,
  description: optionalString,
  parts: Parts,
  metadata: optionalStruct,
  extensions: optionalStrings
})
export type Artifact = typeof Artifact.Type

export const TaskStatus = protoMessage(
  { state: TaskState, message: Schema.optionalKey(Message), timestamp: Schema.optionalKey(Timestamp) },
  { defaults: { state: "TASK_STATE_UNSPECIFIED" } }
)
export type TaskStatus = typeof TaskStatus.Type

export const Task = protoMessage(
  {
    id: Id,
    contextId: Schema.String,
    status: TaskStatus,
    artifacts: Schema.optionalKey(Schema.Array(Artifact)),
    history: Schema.optionalKey(Schema.Array(Message)),
    metadata: optionalStruct
  },
  { defaults: { contextId: "" } }
)
export type Task = typeof Task.Type

export const TaskStatusUpdateEvent = protoMessage({
  taskId: Id,
  contextId: Schema.String,
  status: TaskStatus,
  metadata: optionalStruct
})
export type TaskStatusUpdateEvent = typeof TaskStatusUpdateEvent.Type

export const TaskArtifactUpdateEvent = protoMessage({
  taskId: Id,
  contextId: Schema.String,
  artifact: Artifact,
  append: optionalBoolean,
  lastChunk: optionalBoolean,
  metadata: optionalStruct
})
export type TaskArtifactUpdateEvent = typeof TaskArtifactUpdateEvent.Type

export const StreamResponse = protoMessage(
  {
    task: Schema.optionalKey(Task),
    message: Schema.optionalKey(Message),
    statusUpdate: Schema.optionalKey(TaskStatusUpdateEvent),
    artifactUpdate: Schema.optionalKey(TaskArtifactUpdateEvent)
  },
  { oneOf: ["task", "message", "statusUpdate", "artifactUpdate"] }
)
export type StreamResponse = typeof StreamResponse.Type
