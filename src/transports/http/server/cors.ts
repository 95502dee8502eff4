/** Cross-origin access for pages of the origins that the operator names. */
import type { Endpoint, HttpReply, HttpRequest } from "./exchange.ts"

const exposed = "A2A-Extensions, X-A2A-Extensions, ETag, Retry-After, WWW-Authenticate"

export const isPreflight = ({ method, headers }: HttpRequest) =>
  method === "OPTIONS" && headers["access-control-request-method"] !== undefined

/** Grants nothing by itself: without `share`'s header, the browser stops there. */
export const preflightReply = ({ headers }: HttpRequest, { methods }: Endpoint): HttpReply => ({
  status: 204,
  headers: {
    "access-control-allow-methods": methods.join(", "),
    "access-control-allow-headers": headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "7200",
    vary: "Access-Control-Request-Headers"
  },
  body: ""
})

export const allowsOrigin = (origins: ReadonlyArray<string>, origin: string) =>
  origins.includes(origin) || origins.includes("*")

/** Lets the page that asked read the reply, if it is of one of the origins. */
export const share = (
  origins: ReadonlyArray<string>,
  { headers: { origin } }: HttpRequest,
  reply: HttpReply
) => {
  const { headers } = reply
  headers.vary = headers.vary ? `${headers.vary}, Origin` : "Origin"
  if (origin !== undefined && allowsOrigin(origins, origin)) {
    headers["access-control-allow-origin"] = origin
    headers["access-control-expose-headers"] = exposed
  }
  return reply
}
