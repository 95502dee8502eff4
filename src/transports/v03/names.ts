/** What 0.3 calls states, roles and, on each binding, operations. */
import * as Arr from "effect/Array"
import type { Role, TaskState } from "../../domain/protocol/index.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { operations, type RestRoute } from "../gateway/operations.ts"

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

/** JSON-RPC. 0.3 cannot list tasks. */
export const methods: Record<OperationName, string | undefined> = {
  SendMessage: "message/send",
  SendStreamingMessage: "message/stream",
  GetTask: "tasks/get",
  ListTasks: undefined,
  CancelTask: "tasks/cancel",
  SubscribeToTask: "tasks/resubscribe",
  CreateTaskPushNotificationConfig: "tasks/pushNotificationConfig/set",
  GetTaskPushNotificationConfig: "tasks/pushNotificationConfig/get",
  ListTaskPushNotificationConfigs: "tasks/pushNotificationConfig/list",
  DeleteTaskPushNotificationConfig: "tasks/pushNotificationConfig/delete",
  GetExtendedAgentCard: "agent/getAuthenticatedExtendedCard"
}

/** gRPC, in the service `a2a.v1.A2AService`. Its other rpcs have their names of 1.0. */
export const renamedRpcs: Readonly<Record<string, OperationName>> = {
  TaskSubscription: "SubscribeToTask",
  ListTaskPushNotificationConfig: "ListTaskPushNotificationConfigs",
  GetAgentCard: "GetExtendedAgentCard"
}

/** REST: 1.0's routes under `/v1`. A server serves them all; a client calls the first. */
export const routesOf = (name: OperationName): readonly [RestRoute, ...Array<RestRoute>] => {
  if (name === "GetExtendedAgentCard") return [{ method: "GET", path: "/v1/card" }]
  const routes = Arr.map(operations[name].routes, ({ method, path }) => ({ method, path: `/v1${path}` }))
  // Every 0.3 server takes the proto's GET for a subscription, and only some the text's POST.
  return Arr.reverse(routes)
}
