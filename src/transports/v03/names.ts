/** What 0.3 calls each operation on each binding. */
import * as Arr from "effect/Array"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { operations, type RestRoute } from "../gateway/operations.ts"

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

/** gRPC, in the service `a2a.v1.A2AService`. */
export const rpcs: Record<OperationName, string | undefined> = {
  SendMessage: "SendMessage",
  SendStreamingMessage: "SendStreamingMessage",
  GetTask: "GetTask",
  ListTasks: undefined,
  CancelTask: "CancelTask",
  SubscribeToTask: "TaskSubscription",
  CreateTaskPushNotificationConfig: "CreateTaskPushNotificationConfig",
  GetTaskPushNotificationConfig: "GetTaskPushNotificationConfig",
  ListTaskPushNotificationConfigs: "ListTaskPushNotificationConfig",
  DeleteTaskPushNotificationConfig: "DeleteTaskPushNotificationConfig",
  GetExtendedAgentCard: "GetAgentCard"
}

/** REST: 1.0's routes under `/v1`. A server serves them all; a client calls the first. */
export const routesOf = (name: OperationName): readonly [RestRoute, ...Array<RestRoute>] => {
  if (name === "GetExtendedAgentCard") return [{ method: "GET", path: "/v1/card" }]
  const routes = Arr.map(operations[name].routes, ({ method, path }) => ({ method, path: `/v1${path}` }))
  // Every 0.3 server takes the proto's GET for a subscription, and only some the text's POST.
  return Arr.reverse(routes)
}

export const extensionsHeader = "x-a2a-extensions"
