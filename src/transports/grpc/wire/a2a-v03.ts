/** A2A 0.3 on the wire, with the fields that the Python SDK added: a part's metadata, a file's name, the icon. */
import { taskStates } from "../../../domain/protocol/index.ts"
import { codeFlow, flows, imports, messages, Role, skill } from "./a2a-common.ts"
import { declare, oneof } from "./declare.ts"

const result = { task: [1, "Task"], message: [2, "Message", { name: "msg" }] } as const

export const a2aV03 = declare({
  path: "a2a/v1/a2a.proto",
  package: "a2a.v1",
  imports,
  services: {
    A2AService: {
      SendMessage: ["SendMessageRequest", "SendMessageResponse"],
      SendStreamingMessage: ["SendMessageRequest", "StreamResponse[]"],
      GetTask: ["GetTaskRequest", "Task"],
      CancelTask: ["CancelTaskRequest", "Task"],
      TaskSubscription: ["TaskSubscriptionRequest", "StreamResponse[]"],
      CreateTaskPushNotificationConfig: [
        "CreateTaskPushNotificationConfigRequest",
        "TaskPushNotificationConfig"
      ],
      GetTaskPushNotificationConfig: ["GetTaskPushNotificationConfigRequest", "TaskPushNotificationConfig"],
      ListTaskPushNotificationConfig: [
        "ListTaskPushNotificationConfigRequest",
        "ListTaskPushNotificationConfigResponse"
      ],
      DeleteTaskPushNotificationConfig: ["DeleteTaskPushNotificationConfigRequest", "Empty"],
      GetAgentCard: ["GetAgentCardRequest", "AgentCard"]
    }
  },
  enums: { TaskState: taskStates.map((state) => state.replace("CANCELED", "CANCELLED")), Role },
  messages: {
    ...messages,

    Part: {
      ...oneof("part", { text: 1, file: [2, "FilePart"], data: [3, "DataPart"] }),
      metadata: [4, "Struct"]
    },
    FilePart: { ...oneof("file", { fileWithUri: 1, fileWithBytes: [2, "bytes"] }), mimeType: 3, name: 4 },
    DataPart: { data: [1, "Struct"] },
    Message: {
      messageId: 1,
      contextId: 2,
      taskId: 3,
      role: [4, "Role"],
      content: [5, "Part[]"],
      metadata: [6, "Struct"],
      extensions: [7, "string[]"]
    },
    Artifact: {
      artifactId: 1,
      name: 3,
      description: 4,
      parts: [5, "Part[]"],
      metadata: [6, "Struct"],
      extensions: [7, "string[]"]
    },
    TaskStatus: {
      state: [1, "TaskState"],
      message: [2, "Message", { name: "update" }],
      timestamp: [3, "Timestamp"]
    },
    TaskStatusUpdateEvent: {
      taskId: 1,
      contextId: 2,
      status: [3, "TaskStatus"],
      final: [4, "bool"],
      metadata: [5, "Struct"]
    },

    SendMessageRequest: {
      message: [1, "Message", { name: "request" }],
      configuration: [2, "SendMessageConfiguration"],
      metadata: [3, "Struct"]
    },
    SendMessageConfiguration: {
      acceptedOutputModes: [1, "string[]"],
      pushNotification: [2, "PushNotificationConfig"],
      historyLength: [3, "int32"],
      blocking: [4, "bool"]
    },
    SendMessageResponse: oneof("payload", result),
    StreamResponse: oneof("payload", {
      ...result,
      statusUpdate: [3, "TaskStatusUpdateEvent"],
      artifactUpdate: [4, "TaskArtifactUpdateEvent"]
    }),
    GetTaskRequest: { name: 1, historyLength: [2, "int32"] },
    CancelTaskRequest: { name: 1 },
    TaskSubscriptionRequest: { name: 1 },

    TaskPushNotificationConfig: { name: 1, pushNotificationConfig: [2, "PushNotificationConfig"] },
    PushNotificationConfig: { id: 1, url: 2, token: 3, authentication: [4, "AuthenticationInfo"] },
    AuthenticationInfo: { schemes: [1, "string[]"], credentials: 2 },
    CreateTaskPushNotificationConfigRequest: {
      parent: 1,
      configId: 2,
      config: [3, "TaskPushNotificationConfig"]
    },
    GetTaskPushNotificationConfigRequest: { name: 1 },
    DeleteTaskPushNotificationConfigRequest: { name: 1 },
    ListTaskPushNotificationConfigRequest: { parent: 1, pageSize: [2, "int32"], pageToken: 3 },
    ListTaskPushNotificationConfigResponse: {
      configs: [1, "TaskPushNotificationConfig[]"],
      nextPageToken: 2
    },

    GetAgentCardRequest: {},
    AgentCard: {
      protocolVersion: 16,
      name: 1,
      description: 2,
      url: 3,
      preferredTransport: 14,
      additionalInterfaces: [15, "AgentInterface[]"],
      provider: [4, "AgentProvider"],
      version: 5,
      documentationUrl: 6,
      capabilities: [7, "AgentCapabilities"],
      securitySchemes: [8, "SecurityScheme{}"],
      security: [9, "Security[]"],
      defaultInputModes: [10, "string[]"],
      defaultOutputModes: [11, "string[]"],
      skills: [12, "AgentSkill[]"],
      supportsAuthenticatedExtendedCard: [13, "bool"],
      signatures: [17, "AgentCardSignature[]"],
      iconUrl: 18
    },
    AgentInterface: { url: 1, transport: 2 },
    AgentCapabilities: {
      streaming: [1, "bool"],
      pushNotifications: [2, "bool"],
      extensions: [3, "AgentExtension[]"]
    },
    AgentSkill: { ...skill, security: [8, "Security[]"] },
    Security: { schemes: [1, "StringList{}"] },
    OAuthFlows: oneof("flow", flows),
    AuthorizationCodeOAuthFlow: codeFlow
  }
})
