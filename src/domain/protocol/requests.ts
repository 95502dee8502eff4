/** The parameters and results of the operations (A2A 1.0 §3.1, §3.2). */
import * as Schema from "effect/Schema"
import {
  Id,
  optionalBoolean,
  optionalId,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoInt,
  protoMessage,
  Timestamp
} from "./protojson.ts"
import { Message, Task, TaskState } from "./task.ts"

const tenant = optionalId
const historyLength = Schema.optionalKey(protoInt(0))

export const AuthenticationInfo = protoMessage({ scheme: Schema.NonEmptyString, credentials: optionalString })
export type AuthenticationInfo = typeof AuthenticationInfo.Type

export const TaskPushNotificationConfig = protoMessage({
  tenant,
  id: optionalId,
  taskId: optionalId,
  url: Schema.NonEmptyString,
  token: optionalString,
  authentication: Schema.optionalKey(AuthenticationInfo)
})
export type TaskPushNotificationConfig = typeof TaskPushNotificationConfig.Type

export const SendMessageConfiguration = protoMessage(
  {
    acceptedOutputModes: optionalStrings,
    taskPushNotificationConfig: Schema.optionalKey(TaskPushNotificationConfig),
    historyLength,
    returnImmediately: optionalBoolean
  },
  { presence: ["historyLength"] }
)
export type SendMessageConfiguration = typeof SendMessageConfiguration.Type

export const SendMessageRequest = protoMessage({
  tenant,
  message: Message,
  configuration: Schema.optionalKey(SendMessageConfiguration),
  metadata: optionalStruct
})
export type SendMessageRequest = typeof SendMessageRequest.Type

export const SendMessageResponse = protoMessage(
  { task: Schema.optionalKey(Task), message: Schema.optionalKey(Message) },
  { oneOf: ["task", "message"] }
)
export type SendMessageResponse = typeof SendMessageResponse.Type

export const GetTaskRequest = protoMessage({ tenant, id: Id, historyLength }, { presence: ["historyLength"] })
export type GetTaskRequest = typeof GetTaskRequest.Type

export const ListTasksRequest = protoMessage(
  {
    tenant,
    contextId: optionalId,
    status: Schema.optionalKey(TaskState),
    pageSize: Schema.optionalKey(protoInt(1, 100)),
    pageToken: optionalString,
    historyLength,
    statusTimestampAfter: Schema.optionalKey(Timestamp),
    includeArtifacts: optionalBoolean
  },
  { presence: ["pageSize", "historyLength", "includeArtifacts"] }
)
export type ListTasksRequest = typeof ListTasksRequest.Type

export const ListTasksResponse = protoMessage(
  { tasks: Schema.Array(Task), nextPageToken: Schema.String, pageSize: protoInt(0), totalSize: protoInt(0) },
  { defaults: { tasks: [], nextPageToken: "", pageSize: 0, totalSize: 0 } }
)
export type ListTasksResponse = typeof ListTasksResponse.Type

export const CancelTaskRequest = protoMessage({ tenant, id: Id, metadata: optionalStruct })
export type CancelTaskRequest = typeof CancelTaskRequest.Type

export const SubscribeToTaskRequest = protoMessage({ tenant, id: Id })
export type SubscribeToTaskRequest = typeof SubscribeToTaskRequest.Type

export const GetTaskPushNotificationConfigRequest = protoMessage({ tenant, taskId: Id, id: Id })
export type GetTaskPushNotificationConfigRequest = typeof GetTaskPushNotificationConfigRequest.Type

export const DeleteTaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest
export type DeleteTaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest

export const ListTaskPushNotificationConfigsRequest = protoMessage({
  tenant,
  taskId: Id,
  pageSize: Schema.optionalKey(protoInt(0)),
  pageToken: optionalString
})
export type ListTaskPushNotificationConfigsRequest = typeof ListTaskPushNotificationConfigsRequest.Type

export const ListTaskPushNotificationConfigsResponse = protoMessage(
  { configs: Schema.Array(TaskPushNotificationConfig), nextPageToken: optionalString },
  { defaults: { configs: [] } }
)
export type ListTaskPushNotificationConfigsResponse = typeof ListTaskPushNotificationConfigsResponse.Type

export const GetExtendedAgentCardRequest = protoMessage({ tenant })
export type GetExtendedAgentCardRequest = typeof GetExtendedAgentCardRequest.Type

export const Empty = protoMessage({})
export type Empty = typeof Empty.Type
