/** A2A 1.0 on the wire. */
import { taskStates } from "../../../domain/protocol/index.ts"
import { codeFlow, flows, imports, messages, Role, skill } from "./a2a-common.ts"
import { declare, oneof } from "./declare.ts"

const configName = { tenant: 1, taskId: 2, id: 3 }
const result = { task: [1, "Task"], message: [2, "Message"] } as const

export const a2aV1 = declare({
  path: "lf/a2a/v1/a2a.proto",
  package: "lf.a2a.v1",
  imports,
  services: {
    A2AService: {
      SendMessage: ["SendMessageRequest", "SendMessageResponse"],
      SendStreamingMessage: ["SendMessageRequest", "StreamResponse[]"],
      GetTask: ["GetTaskRequest", "Task"],
      ListTasks: ["ListTasksRequest", "ListTasksResponse"],
      CancelTask: ["CancelTaskRequest", "Task"],
      SubscribeToTask: ["SubscribeToTaskRequest", "StreamResponse[]"],
      CreateTaskPushNotificationConfig: ["TaskPushNotificationConfig", "TaskPushNotificationConfig"],
      GetTaskPushNotificationConfig: ["GetTaskPushNotificationConfigRequest", "TaskPushNotificationConfig"],
      ListTaskPushNotificationConfigs: [
        "ListTaskPushNotificationConfigsRequest",
        "ListTaskPushNotificationConfigsResponse"
      ],
      DeleteTaskPushNotificationConfig: ["DeleteTaskPushNotificationConfigRequest", "Empty"],
      GetExtendedAgentCard: ["GetExtendedAgentCardRequest", "AgentCard"]
    }
  },
  enums: { TaskState: taskStates, Role },
  messages: {
    ...messages,

    Part: {
      ...oneof("content", { text: 1, raw: [2, "bytes"], url: 3, data: [4, "Value"] }),
      metadata: [5, "Struct"],
      filename: 6,
      mediaType: 7
    },
    Message: {
      messageId: 1,
      contextId: 2,
      taskId: 3,
      role: [4, "Role"],
      parts: [5, "Part[]"],
      metadata: [6, "Struct"],
      extensions: [7, "string[]"],
      referenceTaskIds: [8, "string[]"]
    },
    Artifact: {
      artifactId: 1,
      name: 2,
      description: 3,
      parts: [4, "Part[]"],
      metadata: [5, "Struct"],
      extensions: [6, "string[]"]
    },
    TaskStatus: { state: [1, "TaskState"], message: [2, "Message"], timestamp: [3, "Timestamp"] },
    TaskStatusUpdateEvent: { taskId: 1, contextId: 2, status: [3, "TaskStatus"], metadata: [4, "Struct"] },

    SendMessageRequest: {
      tenant: 1,
      message: [2, "Message"],
      configuration: [3, "SendMessageConfiguration"],
      metadata: [4, "Struct"]
    },
    SendMessageConfiguration: {
      acceptedOutputModes: [1, "string[]"],
      taskPushNotificationConfig: [2, "TaskPushNotificationConfig"],
      historyLength: [3, "int32?"],
      returnImmediately: [4, "bool"]
    },
    SendMessageResponse: oneof("payload", result),
    StreamResponse: oneof("payload", {
      ...result,
      statusUpdate: [3, "TaskStatusUpdateEvent"],
      artifactUpdate: [4, "TaskArtifactUpdateEvent"]
    }),
    GetTaskRequest: { tenant: 1, id: 2, historyLength: [3, "int32?"] },
    ListTasksRequest: {
      tenant: 1,
      contextId: 2,
      status: [3, "TaskState"],
      pageSize: [4, "int32?"],
      pageToken: 5,
      historyLength: [6, "int32?"],
      statusTimestampAfter: [7, "Timestamp"],
      includeArtifacts: [8, "bool?"]
    },
    ListTasksResponse: {
      tasks: [1, "Task[]"],
      nextPageToken: 2,
      pageSize: [3, "int32"],
      totalSize: [4, "int32"]
    },
    CancelTaskRequest: { tenant: 1, id: 2, metadata: [3, "Struct"] },
    SubscribeToTaskRequest: { tenant: 1, id: 2 },

    TaskPushNotificationConfig: {
      tenant: 1,
      id: 2,
      taskId: 3,
      url: 4,
      token: 5,
      authentication: [6, "AuthenticationInfo"]
    },
    AuthenticationInfo: { scheme: 1, credentials: 2 },
    GetTaskPushNotificationConfigRequest: configName,
    DeleteTaskPushNotificationConfigRequest: configName,
    ListTaskPushNotificationConfigsRequest: { tenant: 4, taskId: 1, pageSize: [2, "int32"], pageToken: 3 },
    ListTaskPushNotificationConfigsResponse: {
      configs: [1, "TaskPushNotificationConfig[]"],
      nextPageToken: 2
    },

    GetExtendedAgentCardRequest: { tenant: 1 },
    AgentCard: {
      name: 1,
      description: 2,
      supportedInterfaces: [3, "AgentInterface[]"],
      provider: [4, "AgentProvider"],
      version: 5,
      documentationUrl: [6, "string?"],
      capabilities: [7, "AgentCapabilities"],
      securitySchemes: [8, "SecurityScheme{}"],
      securityRequirements: [9, "SecurityRequirement[]"],
      defaultInputModes: [10, "string[]"],
      defaultOutputModes: [11, "string[]"],
      skills: [12, "AgentSkill[]"],
      signatures: [13, "AgentCardSignature[]"],
      iconUrl: [14, "string?"]
    },
    AgentInterface: { url: 1, protocolBinding: 2, tenant: 3, protocolVersion: 4 },
    AgentCapabilities: {
      streaming: [1, "bool?"],
      pushNotifications: [2, "bool?"],
      extensions: [3, "AgentExtension[]"],
      extendedAgentCard: [4, "bool?"]
    },
    AgentSkill: { ...skill, securityRequirements: [8, "SecurityRequirement[]"] },
    SecurityRequirement: { schemes: [1, "StringList{}"] },
    OAuthFlows: oneof("flow", { ...flows, deviceCode: [5, "DeviceCodeOAuthFlow"] }),
    AuthorizationCodeOAuthFlow: { ...codeFlow, pkceRequired: [5, "bool"] },
    DeviceCodeOAuthFlow: { deviceAuthorizationUrl: 1, tokenUrl: 2, refreshUrl: 3, scopes: [4, "string{}"] }
  }
})
