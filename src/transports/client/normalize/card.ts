/** Cards as agents write them, of either version, rewritten to 1.0. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as P from "../../../domain/protocol/index.ts"
import { bindingNames } from "../../gateway/operations.ts"
import * as V03 from "../../v03/index.ts"
import type { Fields, Rewrite } from "../../v03/loose.ts"
import { bareName, flag, ifValid, items, jsonObject, struct, text, texts } from "./rules.ts"

const bindings = new Map([
  ["jsonrpc", bindingNames.jsonrpc],
  ["jsonrpc2", bindingNames.jsonrpc],
  ["jsonrpc20", bindingNames.jsonrpc],
  // A card that says no more than HTTP has the binding that is the default.
  ["http", bindingNames.jsonrpc],
  ["https", bindingNames.jsonrpc],
  ["httpjson", bindingNames.rest],
  ["rest", bindingNames.rest],
  ["grpc", bindingNames.grpc]
])

const versionOf = (input: unknown) => text(input)?.replace(/^v/i, "").replace(/^\d+$/, "$&.0")

const agentInterface = (cardVersion: string | undefined) =>
  struct(({ url, protocolBinding, transport, protocolVersion, tenant }) => {
    const binding = text(protocolBinding ?? transport) || bindingNames.jsonrpc
    if (!text(url)) return undefined
    return {
      url: text(url)?.trim(),
      protocolBinding: bindings.get(bareName(binding)) ?? binding,
      protocolVersion: versionOf(protocolVersion) || (cardVersion?.startsWith("0.") ? "0.3" : "1.0"),
      tenant: text(tenant)
    }
  })

const extension = ifValid(P.AgentExtension, (input) =>
  typeof input === "string"
    ? { uri: input }
    : struct(({ uri, description, required, params }) => ({
        uri,
        description: text(description),
        required: flag(required),
        params: jsonObject(params)
      }))(input)
)

const capabilityNames = ["streaming", "pushNotifications", "extendedAgentCard"]

const capabilityFields = struct((fields) => ({
  ...Object.fromEntries(capabilityNames.map((name) => [name, flag(fields[name])])),
  extensions: items(extension)(fields.extensions)
}))

/** Some cards list the capabilities that they have, among others of their own. */
const capabilities = (input: unknown) => {
  if (Predicate.isObject(input)) return capabilityFields(input)
  const listed = texts(input).map(bareName)
  return Object.fromEntries(
    capabilityNames.filter((name) => listed.includes(bareName(name))).map((name) => [name, true])
  )
}

const requirements = items(ifValid(P.SecurityRequirement))

const skillFields = struct((fields) => ({
  id: text(fields.id ?? fields.name),
  name: text(fields.name ?? fields.id),
  description: text(fields.description),
  tags: texts(fields.tags),
  examples: texts(fields.examples),
  inputModes: texts(fields.inputModes),
  outputModes: texts(fields.outputModes),
  securityRequirements: requirements(fields.securityRequirements)
}))

const skill = ifValid(P.AgentSkill, (input) => skillFields(typeof input === "string" ? { id: input } : input))

const scheme = ifValid(P.SecurityScheme)

// A requirement that names a scheme which was left out cannot be met, so no secret is sent by it.
const schemes = (input: unknown) =>
  Predicate.isObject(input) ? Record.filter(Record.map(input, scheme), Predicate.isNotUndefined) : undefined

const provider = ifValid(P.AgentProvider)
const signatures = items(ifValid(P.AgentCardSignature))

const cardFields = (fields: Fields) => {
  const interfaces = items(agentInterface(versionOf(fields.protocolVersion)))(fields.supportedInterfaces)
  return {
    name: text(fields.name) ?? (interfaces.length > 0 ? "" : undefined),
    description: text(fields.description),
    supportedInterfaces: interfaces,
    provider: provider(fields.provider),
    version: text(fields.version),
    documentationUrl: text(fields.documentationUrl),
    capabilities: capabilities(fields.capabilities),
    securitySchemes: schemes(fields.securitySchemes),
    securityRequirements: requirements(fields.securityRequirements),
    defaultInputModes: texts(fields.defaultInputModes),
    defaultOutputModes: texts(fields.defaultOutputModes),
    skills: items(skill)(fields.skills),
    signatures: signatures(fields.signatures),
    iconUrl: text(fields.iconUrl)
  }
}

const hasUrl = (entry: unknown) => Predicate.hasProperty(entry, "url")

/** Where a signature is checked, this comes after it, and is given only what the signature covers. */
export const normalizeCard: Rewrite = struct((fields) => {
  // A card that lists no interface with an address is read by its `url`.
  const supportedInterfaces = items((entry) => entry)(fields.supportedInterfaces).filter(hasUrl)
  return struct(cardFields)(V03.readCard({ ...fields, supportedInterfaces }))
})
