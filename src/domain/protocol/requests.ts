/** The parameters and results of the operations (A2A 1.0 §3.1, §3.2). */
import * as Schema from "effect/Schema"
import {
  Id,
  type MessageOf,
  optionalBoolean,
  optionalId,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoInt,
  protoMessage,
  protoOneOf,
  Timestamp
} from "./protojson.ts"
import { Message, Task, TaskState } from "./task.ts"

const tenant = optionalId
const historyLength = Schema.optionalKey(protoInt(0))

/** The `Authorization` that an agent sends to a webhook. */
export const AuthenticationInfo = protoMessage({ scheme: Schema.NonEmptyString, credentials: optionalString })
export type AuthenticationInfo = typeof AuthenticationInfo.Type

/** A webhook to which a task's updates are posted. */
export const TaskPushNotificationConfig = protoMessage({
  tenant,
  id: optionalId,
  taskId: optionalId,
  url: Schema.NonEmptyString,
  token: optionalString,
  authentication: Schema.optionalKey(AuthenticationInfo)
})
export type TaskPushNotificationConfig = typeof TaskPushNotificationConfig.Type

/** How a send is to be answered. */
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

const sendMessageRequestFields = {
  tenant,
  message: Message,
  configuration: Schema.optionalKey(SendMessageConfiguration),
  metadata: optionalStruct
}
/** The parameters of `SendMessage` and `SendStreamingMessage`. */
export type SendMessageRequest = MessageOf<typeof sendMessageRequestFields>
export const SendMessageRequest: Schema.Codec<SendMessageRequest, unknown> =
  protoMessage(sendMessageRequestFields)

const sendMessageResponseFields = { task: Schema.optionalKey(Task), message: Schema.optionalKey(Message) }
/** A `task`, or a bare `message` from an agent that answered without one. */
export type SendMessageResponse = MessageOf<typeof sendMessageResponseFields>
export const SendMessageResponse: Schema.Codec<SendMessageResponse, unknown> =
  protoOneOf(sendMessageResponseFields)

/** The parameters of `GetTask`. `historyLength` keeps only the last so many messages. */
export const GetTaskRequest = protoMessage({ tenant, id: Id, historyLength }, { presence: ["historyLength"] })
export type GetTaskRequest = typeof GetTaskRequest.Type

/** The filters and paging of `ListTasks`. */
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

/** A page of tasks. `nextPageToken` is empty on the last one. */
export const ListTasksResponse = protoMessage(
  { tasks: Schema.Array(Task), nextPageToken: Schema.String, pageSize: protoInt(0), totalSize: protoInt(0) },
  { defaults: { tasks: [], nextPageToken: "", pageSize: 0, totalSize: 0 } }
)
export type ListTasksResponse = typeof ListTasksResponse.Type

/** The parameters of `CancelTask`. */
export const CancelTaskRequest = protoMessage({ tenant, id: Id, metadata: optionalStruct })
export type CancelTaskRequest = typeof CancelTaskRequest.Type

/** The parameters of `SubscribeToTask`. */
export const SubscribeToTaskRequest = protoMessage({ tenant, id: Id })
export type SubscribeToTaskRequest = typeof SubscribeToTaskRequest.Type

/** Names the webhook to read. */
export const GetTaskPushNotificationConfigRequest = protoMessage({ tenant, taskId: Id, id: Id })
export type GetTaskPushNotificationConfigRequest = typeof GetTaskPushNotificationConfigRequest.Type

/** Names the webhook to remove. */
export const DeleteTaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest
export type DeleteTaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest

/** Names the task whose webhooks to list. */
export const ListTaskPushNotificationConfigsRequest = protoMessage({
  tenant,
  taskId: Id,
  pageSize: Schema.optionalKey(protoInt(0)),
  pageToken: optionalString
})
export type ListTaskPushNotificationConfigsRequest = typeof ListTaskPushNotificationConfigsRequest.Type

/** A page of a task's webhooks. */
export const ListTaskPushNotificationConfigsResponse = protoMessage(
  { configs: Schema.Array(TaskPushNotificationConfig), nextPageToken: optionalString },
  { defaults: { configs: [] } }
)
export type ListTaskPushNotificationConfigsResponse = typeof ListTaskPushNotificationConfigsResponse.Type

/** The parameters of `GetExtendedAgentCard`. */
export const GetExtendedAgentCardRequest = protoMessage({ tenant })
export type GetExtendedAgentCardRequest = typeof GetExtendedAgentCardRequest.Type

/** The result of an operation that gives nothing. */
export const Empty = protoMessage({})
export type Empty = typeof Empty.Type
