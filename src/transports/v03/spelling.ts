/** The names that 0.3 gives to states and roles. */
import type { Role, TaskState } from "../../domain/protocol/index.ts"

/** JSON-RPC follows 0.3's JSON Schema; REST and gRPC follow its proto. */
export type Form = "schema" | "proto"

export const states: Record<TaskState, string> = {
  TASK_STATE_UNSPECIFIED: "unknown",
  TASK_STATE_SUBMITTED: "submitted",
  TASK_STATE_WORKING: "working",
  TASK_STATE_COMPLETED: "completed",
  TASK_STATE_FAILED: "failed",
  TASK_STATE_CANCELED: "canceled",
  TASK_STATE_INPUT_REQUIRED: "input-required",
  TASK_STATE_REJECTED: "rejected",
  TASK_STATE_AUTH_REQUIRED: "auth-required"
}

export const protoStates: Partial<Record<TaskState, string>> = { TASK_STATE_CANCELED: "TASK_STATE_CANCELLED" }

export const roles: Record<Role, string> = { ROLE_USER: "user", ROLE_AGENT: "agent" }

/** In a part's metadata: its data is no object, and travels as `{ value }`. The official SDKs agree on this. */
export const wrappedData = "data_part_compat"
