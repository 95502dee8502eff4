/** What a webhook's configuration must be like for its parts to go into an HTTP request unchanged. */
import type { FieldViolation } from "../protocol/errors.ts"
import type { TaskPushNotificationConfig } from "../protocol/index.ts"

const longestField = 8192

const urlFault = (text: string) => {
  const url = /[\s\p{Cc}\p{Cs}]/u.test(text) ? null : URL.parse(text)
  if (url?.protocol !== "http:" && url?.protocol !== "https:") return "Expected an http or https URL"
  return url.username || url.password ? "Expected no user or password: put them in authentication" : undefined
}

const valueFault = (text: string) =>
  /^[ -~]*$/.test(text) ? undefined : "Expected printable ASCII, without line breaks"

const schemeFault = (text: string) =>
  /^[\w!#$%&'*+.^`|~-]+$/.test(text) ? undefined : "Expected an HTTP authentication scheme, such as Bearer"

export const violationsOf = ({
  url,
  token,
  authentication
}: TaskPushNotificationConfig): Array<FieldViolation> =>
  (
    [
      ["url", url, urlFault],
      ["token", token, valueFault],
      ["authentication.scheme", authentication?.scheme, schemeFault],
      ["authentication.credentials", authentication?.credentials, valueFault]
    ] as const
  ).flatMap(([field, text, faultOf]) => {
    if (text === undefined) return []
    const description =
      text.length > longestField ? `Expected at most ${longestField} characters` : faultOf(text)
    return description ? [{ field, description }] : []
  })

/** The protocol names no header for a configuration's token, and its SDKs use these two. Both are sent. */
export const tokenHeaders = ["x-a2a-notification-token", "a2a-notification-token"] as const

/** The task's generation after the notification. It only rises for one configuration, so a lower or equal one is a repeat. */
export const generationHeader = "a2a-generation"

export const taskIdHeader = "a2a-task-id"
