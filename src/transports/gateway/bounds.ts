/** The limits on a request's size and shape, and their refusals on every binding. */
import {
  invalidField,
  type InvalidParams,
  InvalidRequest,
  RequestTooLarge
} from "../../domain/protocol/errors.ts"
import { isDeeperThan } from "../../support/json.ts"
import type { Limits } from "../../domain/limits.ts"
import type { Message } from "../../domain/protocol/index.ts"

export const tooLarge = ({ requestBytes }: Pick<Limits, "requestBytes">) =>
  new RequestTooLarge({ message: `The request is larger than ${requestBytes} bytes` })

export const tooLate = ({ bodyMillis }: Pick<Limits, "bodyMillis">) =>
  new InvalidRequest({ message: `The request's body did not arrive within ${bodyMillis} ms` })

export const tooDeep = (jsonDepth: number) =>
  invalidField("params", `Expected JSON nested at most ${jsonDepth} deep`)

const field = (value: unknown, name: string): unknown =>
  typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined

// Each reference is a task to load.
const countedLists = ["parts", "referenceTaskIds", "reference_task_ids"]

/** Looked at before decoding, whose time and stack would grow with these. */
export const oversized = (
  params: unknown,
  { jsonDepth, partsPerMessage }: Limits
): InvalidParams | undefined => {
  const message = field(params, "message")
  for (const name of countedLists) {
    const list = field(message, name)
    if (Array.isArray(list) && list.length > partsPerMessage) {
      return invalidField(
        `message.${name}`,
        `Expected at most ${partsPerMessage} ${name === "parts" ? "parts" : "ids"}`
      )
    }
  }
  return isDeeperThan(params, jsonDepth) ? tooDeep(jsonDepth) : undefined
}

interface WithIds {
  readonly tenant?: string
  readonly id?: string
  readonly taskId?: string
  readonly contextId?: string
  readonly message?: Message
  readonly configuration?: { readonly taskPushNotificationConfig?: { readonly id?: string } }
}

export const overlongId = (
  { tenant, id, taskId, contextId, message, configuration }: WithIds,
  { idLength }: Limits
): InvalidParams | undefined => {
  const check = (name: string, value: string | undefined) =>
    value !== undefined &&
    value.length > idLength &&
    (value.length > 2 * idLength || Array.from(value).length > idLength)
      ? invalidField(name, `Expected at most ${idLength} characters`)
      : undefined
  return (
    check("tenant", tenant) ??
    check("id", id) ??
    check("taskId", taskId) ??
    check("contextId", contextId) ??
    check("message.messageId", message?.messageId) ??
    check("message.taskId", message?.taskId) ??
    check("message.contextId", message?.contextId) ??
    check("configuration.taskPushNotificationConfig.id", configuration?.taskPushNotificationConfig?.id) ??
    message?.referenceTaskIds
      ?.map((reference, index) => check(`message.referenceTaskIds[${index}]`, reference))
      .find(Boolean)
  )
}
