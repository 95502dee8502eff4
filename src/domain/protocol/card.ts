/** The agent card (A2A 1.0 §4.4). */
import * as Schema from "effect/Schema"
import {
  type MessageOf,
  optionalBoolean,
  optionalString,
  optionalStrings,
  optionalStruct,
  protoMessage
} from "./protojson.ts"
import { SecurityRequirement, SecurityScheme } from "./security.ts"

const strings = Schema.Array(Schema.String)
const securityRequirements = Schema.optionalKey(Schema.Array(SecurityRequirement))

/** One way to reach an agent: a URL, a binding and a version of the protocol. */
export const AgentInterface = protoMessage({
  url: Schema.String,
  protocolBinding: Schema.String,
  tenant: optionalString,
  protocolVersion: Schema.String
})
export type AgentInterface = typeof AgentInterface.Type

/** Who runs an agent. */
export const AgentProvider = protoMessage(
  { url: Schema.String, organization: Schema.String },
  { defaults: { url: "", organization: "" } }
)
export type AgentProvider = typeof AgentProvider.Type

/** A protocol extension that an agent speaks. */
export const AgentExtension = protoMessage({
  uri: Schema.String,
  description: optionalString,
  required: optionalBoolean,
  params: optionalStruct
})
export type AgentExtension = typeof AgentExtension.Type

/** Which optional parts of the protocol an agent supports. */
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

/** Something that an agent can be asked to do. */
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

/** A JSON Web Signature over a card. */
export const AgentCardSignature = protoMessage({
  protected: Schema.String,
  signature: Schema.String,
  header: optionalStruct
})
export type AgentCardSignature = typeof AgentCardSignature.Type

const agentCardFields = {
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
}
/** What an agent publishes of itself: what it does, where it is and how to sign in. */
export type AgentCard = MessageOf<typeof agentCardFields>
export const AgentCard: Schema.Codec<AgentCard, unknown> = protoMessage(agentCardFields, {
  presence: ["documentationUrl", "iconUrl"],
  defaults: {
    description: "",
    version: "",
    capabilities: {},
    defaultInputModes: [],
    defaultOutputModes: [],
    skills: []
  }
})
