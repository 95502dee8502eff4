/** The messages that A2A 1.0 and 0.3 number alike. Each version declares them in its own package. */
import {
  file_google_protobuf_empty,
  file_google_protobuf_struct,
  file_google_protobuf_timestamp
} from "@bufbuild/protobuf/wkt"
import { oneof } from "./declare.ts"

export const imports = [
  file_google_protobuf_empty,
  file_google_protobuf_struct,
  file_google_protobuf_timestamp
]

export const Role = ["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"]

const schemes = {
  apiKeySecurityScheme: [1, "APIKeySecurityScheme"],
  httpAuthSecurityScheme: [2, "HTTPAuthSecurityScheme"],
  oauth2SecurityScheme: [3, "OAuth2SecurityScheme"],
  openIdConnectSecurityScheme: [4, "OpenIdConnectSecurityScheme"],
  mtlsSecurityScheme: [5, "MutualTlsSecurityScheme"]
} as const

export const flows = {
  authorizationCode: [1, "AuthorizationCodeOAuthFlow"],
  clientCredentials: [2, "ClientCredentialsOAuthFlow"],
  implicit: [3, "ImplicitOAuthFlow"],
  password: [4, "PasswordOAuthFlow"]
} as const

export const codeFlow = { authorizationUrl: 1, tokenUrl: 2, refreshUrl: 3, scopes: [4, "string{}"] } as const

export const skill = {
  id: 1,
  name: 2,
  description: 3,
  tags: [4, "string[]"],
  examples: [5, "string[]"],
  inputModes: [6, "string[]"],
  outputModes: [7, "string[]"]
} as const

export const messages = {
  Task: {
    id: 1,
    contextId: 2,
    status: [3, "TaskStatus"],
    artifacts: [4, "Artifact[]"],
    history: [5, "Message[]"],
    metadata: [6, "Struct"]
  },
  TaskArtifactUpdateEvent: {
    taskId: 1,
    contextId: 2,
    artifact: [3, "Artifact"],
    append: [4, "bool"],
    lastChunk: [5, "bool"],
    metadata: [6, "Struct"]
  },
  AgentProvider: { url: 1, organization: 2 },
  AgentExtension: { uri: 1, description: 2, required: [3, "bool"], params: [4, "Struct"] },
  AgentCardSignature: { protected: 1, signature: 2, header: [3, "Struct"] },
  StringList: { list: [1, "string[]"] },
  SecurityScheme: oneof("scheme", schemes),
  APIKeySecurityScheme: { description: 1, location: 2, name: 3 },
  HTTPAuthSecurityScheme: { description: 1, scheme: 2, bearerFormat: 3 },
  OAuth2SecurityScheme: { description: 1, flows: [2, "OAuthFlows"], oauth2MetadataUrl: 3 },
  OpenIdConnectSecurityScheme: { description: 1, openIdConnectUrl: 2 },
  MutualTlsSecurityScheme: { description: 1 },
  ClientCredentialsOAuthFlow: { tokenUrl: 1, refreshUrl: 2, scopes: [3, "string{}"] },
  ImplicitOAuthFlow: { authorizationUrl: 1, refreshUrl: 2, scopes: [3, "string{}"] },
  PasswordOAuthFlow: { tokenUrl: 1, refreshUrl: 2, scopes: [3, "string{}"] }
} as const
