/** What an HTTP response that is no A2A result means. */
import { type CallError, TransportError } from "../../../ports/client-transport.ts"
import { withoutSecrets } from "../../../support/text.ts"
import { retryAfterMillis } from "../../../support/time.ts"
import { errorFromWire } from "../../gateway/errors.ts"
import type { HttpResponse } from "./sender.ts"

export const badResponse = (message: string) => new TransportError({ reason: "bad-response", message })

export const jsonOf = (text: string): unknown => {
  try {
    return JSON.parse(text[0] === "\uFEFF" ? text.slice(1) : text)
  } catch {
    return undefined
  }
}

/** The statuses that mean the same from a proxy as from an agent, whatever the body says. */
export const transportStatus = (status: number) =>
  status === 502 || status === 504 || status === 408
    ? 503
    : [401, 403, 413, 429, 503].find((one) => one === status)

export const retryAfterSeconds = (response: HttpResponse) => {
  const seconds = retryAfterMillis(response.header("retry-after")?.trim() ?? "", Date.now()) / 1000
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds)
}

export const excerpt = (text: string) => {
  const head = text.slice(0, 4000)
  if (!/^\s*<(!doctype|html|head|body)/i.test(head)) return head.trim().slice(0, 200) || "an empty body"
  const title = /<title>([^<]{1,200})/i.exec(head)?.[1]
  return title ? `an HTML page titled "${title.trim()}"` : "an HTML page"
}

export const unexpected = (
  url: string,
  response: HttpResponse,
  text: string,
  expected: string
): CallError => {
  const location = response.header("location")
  const got = location ? `a redirect to ${withoutSecrets(location)}` : excerpt(text)
  const message = `${withoutSecrets(url)} answered HTTP ${response.status} with no ${expected}: ${got}`
  const http = transportStatus(response.status)
  return http
    ? errorFromWire({ message, http, retryAfterSeconds: retryAfterSeconds(response) })
    : badResponse(message)
}
