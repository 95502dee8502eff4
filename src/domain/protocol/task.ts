/** Tasks, messages, artifacts and their updates (A2A 1.0 §4.1, §4.2). */
import * as Schema from "effect/Schema"
import {
  Base64,
  Id,
  Json,
  type MessageOf,
  optionalBoolean,
  optionalId,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoEnum,
  protoMessage,
  protoOneOf,
  Timestamp
} from "./protojson.ts"

/** Every state, in the order of the protocol's numbers. */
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
/** Where a task stands, such as `TASK_STATE_WORKING`. */
export const TaskState = protoEnum(taskStates, 0)
export type TaskState = typeof TaskState.Type

/** Whether the task has ended for good: completed, failed, canceled or rejected. */
export const isTerminal = (state: TaskState) =>
  state === "TASK_STATE_COMPLETED" ||
  state === "TASK_STATE_FAILED" ||
  state === "TASK_STATE_CANCELED" ||
  state === "TASK_STATE_REJECTED"

/** Whether the task waits for its caller, for input or for credentials. */
export const isInterrupted = (state: TaskState) =>
  state === "TASK_STATE_INPUT_REQUIRED" || state === "TASK_STATE_AUTH_REQUIRED"

/** The states at which a blocking send returns. */
export const isAtRest = (state: TaskState) => isTerminal(state) || isInterrupted(state)

/** Who sent a message. */
export const Role = protoEnum(["ROLE_USER", "ROLE_AGENT"], 1)
export type Role = typeof Role.Type

const partFields = {
  text: optionalString,
  raw: Schema.optionalKey(Base64),
  url: optionalString,
  data: Schema.optionalKey(Json),
  metadata: optionalStruct,
  filename: optionalString,
  mediaType: optionalString
}
/** A piece of content: exactly one of `text`, `raw` (bytes as base64), `url` and `data`. */
export type Part = MessageOf<typeof partFields>
export const Part: Schema.Codec<Part, unknown> = protoMessage(partFields, {
  oneOf: ["text", "raw", "url", "data"],
  nullable: "data"
})

/** At least one part. */
export const Parts = Schema.Array(Part).check(
  Schema.isMinLength(1, { message: "Expected at least one part" })
)

const messageFields = {
  messageId: Id,
  contextId: optionalId,
  taskId: optionalId,
  role: Role,
  parts: Parts,
  metadata: optionalStruct,
  extensions: optionalStrings,
  referenceTaskIds: Schema.optionalKey(Schema.Array(Id))
}
/** What a user or an agent says. With a `taskId` it goes on with that task. */
export type Message = MessageOf<typeof messageFields>
export const Message: Schema.Codec<Message, unknown> = protoMessage(messageFields)

const artifactFields = {
  artifactId: Id,
  name: optionalString,
  description: optionalString,
  parts: Parts,
  metadata: optionalStruct,
  extensions: optionalStrings
}
/** A result of a task. */
export type Artifact = MessageOf<typeof artifactFields>
export const Artifact: Schema.Codec<Artifact, unknown> = protoMessage(artifactFields)

const taskStatusFields = {
  state: TaskState,
  message: Schema.optionalKey(Message),
  timestamp: Schema.optionalKey(Timestamp)
}
/** A task's state, since when it holds, and what the agent said with it. */
export type TaskStatus = MessageOf<typeof taskStatusFields>
export const TaskStatus: Schema.Codec<TaskStatus, unknown> = protoMessage(taskStatusFields, {
  defaults: { state: "TASK_STATE_UNSPECIFIED" }
})

const taskFields = {
  id: Id,
  contextId: Schema.String,
  status: TaskStatus,
  artifacts: Schema.optionalKey(Schema.Array(Artifact)),
  history: Schema.optionalKey(Schema.Array(Message)),
  metadata: optionalStruct
}
/** One piece of work, with its status, its results and the messages so far. */
export type Task = MessageOf<typeof taskFields>
export const Task: Schema.Codec<Task, unknown> = protoMessage(taskFields, { defaults: { contextId: "" } })

const statusUpdateFields = {
  taskId: Id,
  contextId: Schema.String,
  status: TaskStatus,
  metadata: optionalStruct
}
/** Tells a stream that a task has a new status. */
export type TaskStatusUpdateEvent = MessageOf<typeof statusUpdateFields>
export const TaskStatusUpdateEvent: Schema.Codec<TaskStatusUpdateEvent, unknown> =
  protoMessage(statusUpdateFields)

const artifactUpdateFields = {
  taskId: Id,
  contextId: Schema.String,
  artifact: Artifact,
  append: optionalBoolean,
  lastChunk: optionalBoolean,
  metadata: optionalStruct
}
/** Tells a stream that an artifact was written or, with `append`, added to. */
export type TaskArtifactUpdateEvent = MessageOf<typeof artifactUpdateFields>
export const TaskArtifactUpdateEvent: Schema.Codec<TaskArtifactUpdateEvent, unknown> =
  protoMessage(artifactUpdateFields)

const streamResponseFields = {
  task: Schema.optionalKey(Task),
  message: Schema.optionalKey(Message),
  statusUpdate: Schema.optionalKey(TaskStatusUpdateEvent),
  artifactUpdate: Schema.optionalKey(TaskArtifactUpdateEvent)
}
/** One item of a stream. Exactly one of its fields is set. */
export type StreamResponse = MessageOf<typeof streamResponseFields>
export const StreamResponse: Schema.Codec<StreamResponse, unknown> = protoOneOf(streamResponseFields)
