/** The agent card between versions. 0.3 names one main URL and spells security as OpenAPI does. */
import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import type {
  AgentCard,
  OAuthFlows,
  SecurityRequirement,
  SecurityScheme
} from "../../domain/protocol/index.ts"
import { type Fields, list, object, type Rewrite, values } from "./loose.ts"
import type { Form } from "./names.ts"

const sharedFlows = ({ authorizationCode: code, clientCredentials, implicit, password }: OAuthFlows) => ({
  authorizationCode: code && { ...code, pkceRequired: undefined },
  clientCredentials,
  implicit: implicit && { authorizationUrl: "", scopes: {}, ...implicit },
  password: password && { tokenUrl: "", scopes: {}, ...password }
})

const schemaScheme = (scheme: SecurityScheme) => {
  const { apiKeySecurityScheme: key, oauth2SecurityScheme: oauth2 } = scheme
  if (key) return { type: "apiKey", description: key.description, in: key.location, name: key.name }
  if (oauth2) return { type: "oauth2", ...oauth2, flows: sharedFlows(oauth2.flows) }
  if (scheme.httpAuthSecurityScheme) return { type: "http", ...scheme.httpAuthSecurityScheme }
  if (scheme.mtlsSecurityScheme) return { type: "mutualTLS", ...scheme.mtlsSecurityScheme }
  return { type: "openIdConnect", ...scheme.openIdConnectSecurityScheme }
}

const protoScheme = (scheme: SecurityScheme) => {
  const oauth2 = scheme.oauth2SecurityScheme
  return oauth2 ? { oauth2SecurityScheme: { ...oauth2, flows: sharedFlows(oauth2.flows) } } : scheme
}

const schemaSecurity = (requirements: ReadonlyArray<SecurityRequirement> | undefined) =>
  requirements?.map(({ schemes }) => Record.map(schemes, (scopes) => scopes.list ?? []))

/** The fields that tell a 0.3 client where to call, from the interfaces that the card lists for 0.3. */
const urlFields = ({ supportedInterfaces, capabilities }: AgentCard) => {
  const interfaces = supportedInterfaces
    .filter(({ protocolVersion }) => protocolVersion.startsWith("0.3"))
    .map(({ url, protocolBinding }) => ({ url, transport: protocolBinding }))
  return {
    protocolVersion: "0.3.0",
    url: interfaces[0]?.url,
    preferredTransport: interfaces[0]?.transport,
    additionalInterfaces: interfaces,
    supportsAuthenticatedExtendedCard: capabilities.extendedAgentCard
  }
}

/** A card with only what 0.3 knows. It has no signatures, since those are over the 1.0 form. */
export const writeCard = (card: AgentCard, form: Form = "schema") => {
  const { securityRequirements, securitySchemes } = card
  const scheme: (scheme: SecurityScheme) => object = form === "schema" ? schemaScheme : protoScheme
  const security = (requirements: typeof securityRequirements) =>
    form === "schema" ? schemaSecurity(requirements) : requirements
  const known = (candidate: SecurityScheme) => !candidate.oauth2SecurityScheme?.flows.deviceCode
  return {
    ...Struct.omit(card, ["supportedInterfaces", "securityRequirements", "signatures"]),
    ...urlFields(card),
    capabilities: Struct.omit(card.capabilities, ["extendedAgentCard"]),
    securitySchemes: securitySchemes && Record.map(Record.filter(securitySchemes, known), scheme),
    security: security(securityRequirements),
    skills: card.skills.map(({ securityRequirements: needs, ...skill }) => ({
      ...skill,
      security: security(needs)
    }))
  }
}

/** The 1.0 card with 0.3's fields beside its own, for a reader whose version is not known. */
export const hybridCard = (card: AgentCard) => ({
  ...card,
  ...urlFields(card),
  securitySchemes:
    card.securitySchemes &&
    Record.map(card.securitySchemes, (scheme) => ({ ...scheme, ...schemaScheme(scheme) })),
  security: schemaSecurity(card.securityRequirements),
  skills: card.skills.map((skill) => ({ ...skill, security: schemaSecurity(skill.securityRequirements) }))
})

// 0.3 may offer several flows in one scheme, and 1.0 has room for one.
const firstFlow = object((flows) => {
  const name = ["authorizationCode", "clientCredentials", "implicit", "password"].find((flow) => flows[flow])
  return name && { [name]: flows[name] }
})

const readScheme = object((scheme) => {
  if (Object.keys(scheme).some((key) => /security_?scheme$/i.test(key))) return scheme
  switch (scheme.type) {
    case "apiKey":
      return { apiKeySecurityScheme: { ...scheme, location: scheme.in } }
    case "http":
      return { httpAuthSecurityScheme: scheme }
    case "oauth2":
      return { oauth2SecurityScheme: { ...scheme, flows: firstFlow(scheme.flows) } }
    case "openIdConnect":
      return { openIdConnectSecurityScheme: scheme }
    case "mutualTLS":
      return { mtlsSecurityScheme: scheme }
    default:
      return scheme
  }
})

// In the proto's form `schemes` holds the map; in the schema's it could only be a scheme's name, holding a list.
const readSecurity = list(
  object((fields) => (Predicate.isObject(fields.schemes) ? fields : { schemes: fields }))
)

const withRequirements = (fields: Fields) => ({
  ...fields,
  securityRequirements: fields.securityRequirements ?? readSecurity(fields.security)
})

const readInterfaces = ({ url, preferredTransport, additionalInterfaces }: Fields) => {
  if (url === undefined) return undefined
  const others: ReadonlyArray<unknown> = Array.isArray(additionalInterfaces) ? additionalInterfaces : []
  const offered = [{ url, transport: preferredTransport || "JSONRPC" }, ...others.filter(Predicate.isObject)]
  // A card of this shape means the 0.3 wire, whatever it says: many carry 0.2.x, or their own version.
  return Arr.dedupeWith(offered, (a, b) => a.url === b.url && a.transport === b.transport).map((entry) => ({
    url: entry.url,
    protocolBinding: entry.transport,
    protocolVersion: "0.3"
  }))
}

/** A card of either version, in either form, as undecoded 1.0. On a hybrid card the 1.0 fields win. */
export const readCard: Rewrite = object((card) => {
  const listed = card.supportedInterfaces ?? card.supported_interfaces
  return {
    ...withRequirements(card),
    supportedInterfaces:
      Array.isArray(listed) && listed.length > 0 ? listed : (readInterfaces(card) ?? listed),
    capabilities: object((capabilities) => ({
      extendedAgentCard: card.supportsAuthenticatedExtendedCard,
      ...capabilities
    }))(card.capabilities ?? {}),
    securitySchemes: values(readScheme)(card.securitySchemes),
    skills: list(object(withRequirements))(card.skills)
  }
})
