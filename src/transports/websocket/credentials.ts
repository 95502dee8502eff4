/** `ws/Authenticate` names a credential by the card's scheme; a handshake carries it in a header. */
import type { AgentCard, SecurityScheme } from "../../domain/protocol/index.ts"

export interface Carrier {
  /** The key in the card's `securitySchemes`. */
  readonly scheme: string
  readonly header: string
  /** What comes before the credential in that header. */
  readonly prefix: string
}

const placeOf = (scheme: SecurityScheme) => {
  const { apiKeySecurityScheme: key, httpAuthSecurityScheme: http } = scheme
  if (key?.location === "cookie") return [{ header: "cookie", prefix: `${key.name}=` }]
  if (key?.location === "header") return [{ header: key.name.toLowerCase(), prefix: "" }]
  return key || scheme.mtlsSecurityScheme
    ? []
    : [{ header: "authorization", prefix: `${http?.scheme ?? "Bearer"} ` }]
}

export const carriersOf = (schemes: AgentCard["securitySchemes"] = {}): ReadonlyArray<Carrier> =>
  Object.entries(schemes).flatMap(([scheme, details]) =>
    placeOf(details).map((place) => ({ scheme, ...place }))
  )

/** The credential that these headers hold for the scheme, if any. */
export const credentialIn = (
  headers: Readonly<Record<string, string | undefined>>,
  { header, prefix }: Carrier
) =>
  (header === "cookie" ? headers.cookie?.split(/;\s*/) : [headers[header]])
    ?.find((value) => value?.toLowerCase().startsWith(prefix.toLowerCase()))
    ?.slice(prefix.length)
