/** The names, errors and credentials of the A2A project's experimental WebSocket binding, as both ends use them. */
import * as Predicate from "effect/Predicate"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { AgentCard, SecurityScheme } from "../../domain/protocol/index.ts"
import { detailsOf, errorCodes, errorFromWire, type WireError } from "../gateway/errors.ts"
import { type RpcId, writeId, writeError as writeRpcError } from "../jsonrpc/envelope.ts"

export const subprotocol = "a2a.v1"

export const control = {
  streamEnd: "ws/StreamEnd",
  cancelStream: "ws/CancelStream",
  authenticate: "ws/Authenticate"
} as const

export const closeCodes = {
  normal: 1000,
  goingAway: 1001,
  binaryMessage: 1003,
  policy: 1008,
  tooLarge: 1009,
  tryAgainLater: 1013,
  protocol: 4000,
  authentication: 4001,
  version: 4002
} as const

export const notification = (method: string, id: RpcId) =>
  `{"jsonrpc":"2.0","method":"${method}","params":{"id":${writeId(id)}}}`

/** The binding's own errors share the code -32000. Where two mean one error, the first is its usual name. */
const reasons = {
  WS_UNAUTHENTICATED: "Unauthenticated",
  WS_CREDENTIALS_EXPIRED: "Unauthenticated",
  WS_PERMISSION_DENIED: "Forbidden",
  WS_RATE_LIMITED: "RateLimited",
  WS_TOO_MANY_IN_FLIGHT: "RateLimited"
} as const
export type Reason = keyof typeof reasons

const named = Object.entries(reasons)

/** `schemes` are the names of the card's security schemes: the in-band form of `WWW-Authenticate`. */
export const writeError = (id: RpcId, error: A2AError, schemes: string, reason?: Reason) => {
  const [info, ...details] = detailsOf(error)
  const own = reason ?? named.find(([, tag]) => tag === error._tag)?.[0]
  const metadata = error._tag === "Unauthenticated" && schemes ? { schemes } : undefined
  return writeRpcError(id, error, [own ? { ...info, reason: own, metadata } : info, ...details])
}

export const readError = (wire: WireError): A2AError => {
  const details: ReadonlyArray<unknown> = Array.isArray(wire.details) ? wire.details : []
  const [, tag] =
    named.find(([name]) => details.some((detail) => Predicate.isObject(detail) && detail.reason === name)) ??
    []
  return errorFromWire({ ...wire, http: tag && errorCodes[tag].http })
}

/** `ws/Authenticate` names a credential by the card's scheme; a handshake carries it in a header. */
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
