/** The agent card (A2A 1.0 §4.4). */
import * as Schema from "effect/Schema"
import {
  optionalBoolean,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoMessage
} from "./protojson.ts"
import { SecurityRequirement, SecurityScheme } from "./security.ts"

const strings = Schema.Array(Schema.String)
const securityRequirements = Schema.optionalKey(Schema.Array(SecurityRequirement))

export const AgentInterface = protoMessage({
  url: Schema.String,
  protocolBinding: Schema.String,
  tenant: optionalString,
  protocolVersion: Schema.String
})
export type AgentInterface = typeof AgentInterface.Type

export const AgentProvider = protoMessage(
  { url: Schema.String, organization: Schema.String },
  { defaults: { url: "", organization: "" } }
)
export type AgentProvider = typeof AgentProvider.Type

export const AgentExtension = protoMessage({
  uri: Schema.String,
  description: optionalString,
  required: optionalBoolean,
  params: optionalStruct
})
export type AgentExtension = typeof AgentExtension.Type

export const AgentCapabilities = protoMessage(
  {
    streaming: optionalBoolean,
    pushNotifications: optionalBoolean,
    extensions: Schema.optionalKey(Schema.Array(AgentExtension)),
    extendedAgentCard: optionalBoolean
  },
  { presence: ["streaming", "pushNotifications", "extendedAgentCard"] }
)
export type AgentCapabilities = typeof AgentCapabilities.Type

export const AgentSkill = protoMessage(
  {
    id: Schema.String,
    name: Schema.String,
    description: Schema.String,
    tags: strings,
    examples: optionalStrings,
    inputModes: optionalStrings,
    outputModes: optionalStrings,
    securityRequirements
  },
  { defaults: { description: "", tags: [] } }
)
export type AgentSkill = typeof AgentSkill.Type

export const AgentCardSignature = protoMessage({
  protected: Schema.String,
  signature: Schema.String,
  header: optionalStruct
})
export type AgentCardSignature = typeof AgentCardSignature.Type

export const AgentCard = protoMessage(
  {
    name: Schema.String,
    description: Schema.String,
    supportedInterfaces: Schema.Array(AgentInterface),
    provider: Schema.optionalKey(AgentProvider),
    version: Schema.String,
    documentationUrl: optionalString,
    capabilities: AgentCapabilities,
    securitySchemes: Schema.optionalKey(Schema.Record(Schema.String, SecurityScheme)),
    securityRequirements,
    defaultInputModes: strings,
    defaultOutputModes: strings,
    skills: Schema.Array(AgentSkill),
    signatures: Schema.optionalKey(Schema.Array(AgentCardSignature)),
    iconUrl: optionalString
  },
  {
    presence: ["documentationUrl", "iconUrl"],
    defaults: {
      description: "",
      version: "",
      capabilities: {},
      defaultInputModes: [],
      defaultOutputModes: [],
      skills: []
    }
  }
)
export type AgentCard = typeof AgentCard.Type
