/** What can happen to a task. These shapes are the stored format: docs/log-format.md. */
import * as Schema from "effect/Schema"
import { TaskScope, TraceContext } from "../caller.ts"
import { Json, JsonObject } from "../protocol/protojson.ts"
import { Artifact, Message, TaskStatus } from "../protocol/index.ts"

const optionalJson = Schema.optionalKey(JsonObject)
const optionalStrings = Schema.optionalKey(Schema.Array(Schema.String))
const optionalFlag = Schema.optionalKey(Schema.Boolean)

/** What a turn knows of the request that started it, so that it sees the same on any node. */
export const TurnRequest = Schema.Struct({
  attributes: optionalJson,
  serviceParameters: Schema.optionalKey(Schema.Record(Schema.String, Schema.String)),
  extensions: optionalStrings,
  trace: Schema.optionalKey(TraceContext),
  metadata: optionalJson,
  acceptedOutputModes: optionalStrings,
  context: optionalJson
})
export type TurnRequest = typeof TurnRequest.Type

/** Starts a turn. The first one creates the task as SUBMITTED; a later one sets it WORKING. */
export const MessageAccepted = Schema.Struct({
  type: Schema.Literal("MessageAccepted"),
  timestamp: Schema.String,
  scope: TaskScope,
  contextId: Schema.String,
  message: Schema.toType(Message),
  request: TurnRequest,
  /** The agent may yet answer with a bare message, in which case there is no task to show. */
  mayReply: optionalFlag
})
export type MessageAccepted = typeof MessageAccepted.Type

/** A worker takes the turn. The event's version is the claim that the turn's commands must name. */
export const Claimed = Schema.Struct({
  type: Schema.Literal("Claimed"),
  worker: Schema.String,
  attempt: Schema.Int,
  resumeVersion: Schema.optionalKey(Schema.String)
})

/** The claim ends while the task goes on. A terminal or INPUT_REQUIRED status ends it without this event. */
export const Released = Schema.Struct({
  type: Schema.Literal("Released"),
  reason: Schema.Literals(["crash", "handover", "parked"])
})

export const StatusChanged = Schema.Struct({
  type: Schema.Literal("StatusChanged"),
  status: Schema.toType(TaskStatus),
  metadata: optionalJson
})

export const ArtifactUpdated = Schema.Struct({
  type: Schema.Literal("ArtifactUpdated"),
  artifact: Schema.toType(Artifact),
  append: optionalFlag,
  lastChunk: optionalFlag,
  metadata: optionalJson,
  /** The steps that were running around this write, outermost first. */
  steps: optionalStrings,
  /** Undoes what an interrupted attempt wrote. `emptied` leaves only a blank part, as the protocol wants one. */
  reset: Schema.optionalKey(Schema.Literals(["trimmed", "emptied"])),
  /** The version of a finished step's write that a reset took out, and that this puts back in its place. */
  restores: Schema.optionalKey(Schema.Int)
})
export type ArtifactUpdated = typeof ArtifactUpdated.Type

export const StepRecorded = Schema.Struct({
  type: Schema.Literal("StepRecorded"),
  name: Schema.String,
  value: Schema.optionalKey(Json),
  /** How long the step ran. */
  millis: Schema.Int
})
export type StepRecorded = typeof StepRecorded.Type

/** The agent answered with a bare message. The exchange is over and was never a task. */
export const Replied = Schema.Struct({
  type: Schema.Literal("Replied"),
  timestamp: Schema.String,
  message: Schema.toType(Message)
})

// In two halves, since Effect compiles the choice by `type` only among up to six members.
export const LogEvent = Schema.Union([
  Schema.Union([MessageAccepted, Claimed, StatusChanged, ArtifactUpdated]),
  Schema.Union([Released, StepRecorded, Replied])
])
export type LogEvent = typeof LogEvent.Type

/** The format of the commits that this release writes. Snapshots, exports and the schema have numbers of their own. */
export const commitFormat = 2

/** What one commit stores and hashes. */
export const CommitBody = Schema.Struct({
  format: Schema.Literal(commitFormat),
  /** Minted by the writer, so that no two writers produce the same bytes. */
  id: Schema.String,
  at: Schema.String,
  events: Schema.Array(LogEvent)
})
export type CommitBody = typeof CommitBody.Type

/** Whether a client can see the event: each such event is one generation and one frame. */
export const isVisible = (event: LogEvent) =>
  event.type !== "Claimed" && event.type !== "Released" && event.type !== "StepRecorded"
