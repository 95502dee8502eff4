/** Cross-origin access for pages of the origins that the operator names. */
import { addVary, type Endpoint, type HttpReply, type HttpRequest } from "./exchange.ts"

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

export const makeCors = (origins: ReadonlyArray<string>) => {
  const allows = (origin: string) => origins.includes(origin) || origins.includes("*")
  return {
    allows,
    share: ({ headers: { origin } }: HttpRequest, reply: HttpReply): HttpReply => {
      addVary(reply, "Origin")
      if (origin !== undefined && allows(origin)) {
        reply.headers["access-control-allow-origin"] = origin
        reply.headers["access-control-expose-headers"] = exposed
      }
      return reply
    }
  }
}
