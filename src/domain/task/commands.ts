/** What can be asked of a task. */
import type * as Schema from "effect/Schema"
import type { TaskScope } from "../caller.ts"
import { failure, type FailureClass } from "../protocol/extensions.ts"
import type { Message, TaskState } from "../protocol/index.ts"
import type { ArtifactUpdated, StepRecorded, TurnRequest } from "./events.ts"

/** An agent's message before it is given its role, task, context and, if it has none, an id. */
export type MessageDraft = Pick<Message, "parts" | "metadata" | "extensions" | "referenceTaskIds"> & {
  readonly messageId?: string | undefined
}

export interface RecoveryPolicy {
  readonly onCrash: "fail" | "resume"
  readonly resumeVersion: string | undefined
  readonly maxAttempts: number
}

export type ReportedState = Exclude<TaskState, "TASK_STATE_UNSPECIFIED" | "TASK_STATE_SUBMITTED">

export interface Report {
  readonly type: "Report"
  readonly state: ReportedState
  readonly message?: MessageDraft | undefined
  readonly metadata?: Schema.JsonObject | undefined
  /** Ends the turn at AUTH_REQUIRED, which otherwise keeps it running. */
  readonly park?: boolean | undefined
}

/** What a running turn does. */
export type Emission =
  | Report
  | { readonly type: "Reply"; readonly message: MessageDraft }
  | { readonly type: "Write"; readonly update: Omit<ArtifactUpdated, "type"> }
  | { readonly type: "RecordStep"; readonly step: Omit<StepRecorded, "type"> }

export interface Accept {
  readonly type: "Accept"
  readonly scope: TaskScope
  readonly message: Message
  readonly request: TurnRequest
  /** Given for a new task only. */
  readonly opening?: { readonly contextId: string; readonly mayReply: boolean } | undefined
}

export type Command =
  | Accept
  | { readonly type: "Cancel"; readonly metadata?: Schema.JsonObject | undefined }
  | { readonly type: "Claim"; readonly worker: string; readonly policy: RecoveryPolicy }
  | { readonly type: "Emit"; readonly claim: number; readonly emission: Emission }
  /** The claim's worker is gone (`crash`) or going (`handover`). */
  | {
      readonly type: "Release"
      readonly claim: number
      readonly reason: "crash" | "handover"
      readonly policy: RecoveryPolicy
    }

/** The report that ends a task as FAILED or REJECTED, with its class where clients look for it. */
export const failureReport = (
  failureClass: FailureClass,
  draft: MessageDraft | string,
  state: "TASK_STATE_FAILED" | "TASK_STATE_REJECTED" = "TASK_STATE_FAILED"
): Report => {
  const message: MessageDraft = typeof draft === "string" ? { parts: [{ text: draft }] } : draft
  return {
    type: "Report",
    state,
    message: {
      ...message,
      metadata: { ...message.metadata, [failure.metadataKey]: failureClass },
      extensions: [...new Set([...(message.extensions ?? []), failure.uri])]
    }
  }
}
