/** Errors as 0.3 callers expect them. */
import * as Predicate from "effect/Predicate"
import { type A2AError, type FieldViolation, invalidFields } from "../../domain/protocol/errors.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { detailsOf, errorCodes, type WireError } from "../gateway/errors.ts"

/** A 1.0 field, the 0.3 field that it was read from, and what to say where 1.0's words would mislead. */
type Renaming = readonly [field: RegExp, name: string, description?: string]

/** The renamings for one operation's request. Each applies in turn, to the result of those before. */
export type Renamings = (operation: OperationName) => ReadonlyArray<Renaming>

const shared: ReadonlyArray<Renaming> = [
  [/\.returnImmediately$/, ".blocking"],
  [/\.filename$/, ".file.name"],
  [/\.mediaType$/, ".file.mimeType"],
  [/\bauthentication\.scheme$/, "authentication.schemes", "Expected a list of at least one scheme"]
]

const webhookFields = /^(url|token|authentication)\b/

export const jsonRpcRenamings: Renamings = (operation) => [
  ...shared,
  [/\.role$/, ".role", 'Expected "user" or "agent"'],
  [
    /\.parts\[\d+\]$/,
    "$&",
    'Expected kind "text" with text, "file" with file.bytes or file.uri, or "data" with data'
  ],
  [/\]\.raw$/, "].file.bytes"],
  [/\]\.url$/, "].file.uri"],
  [/\.taskPushNotificationConfig/, ".pushNotificationConfig"],
  [webhookFields, "pushNotificationConfig.$1"],
  ...(operation === "CreateTaskPushNotificationConfig"
    ? ([[/^id$/, "pushNotificationConfig.id"]] as const)
    : operation.includes("Push")
      ? ([
          [/^id$/, "pushNotificationConfigId"],
          [/^taskId$/, "id"]
        ] as const)
      : [])
]

export const restRenamings: Renamings = () => [
  ...shared,
  [/\.parts\[\d+\]$/, "$&", "Expected exactly one of text, file.fileWithBytes, file.fileWithUri, data.data"],
  [/^message\.parts/, "message.content"],
  [/\]\.raw$/, "].file.fileWithBytes"],
  [/\]\.url$/, "].file.fileWithUri"],
  [/\.taskPushNotificationConfig/, ".pushNotification"],
  [webhookFields, "config.pushNotificationConfig.$1"]
]

export const grpcRenamings: Renamings = (operation) => [
  ...restRenamings(operation),
  /^(Create|List)/.test(operation)
    ? [/^taskId$/, "parent", "Expected tasks/{id}"]
    : [
        /^(id|taskId)$/,
        "name",
        `Expected tasks/{id}${operation.includes("Push") ? "/pushNotificationConfigs/{id}" : ""}`
      ]
]

const rename = (violation: FieldViolation, [field, name, description]: Renaming): FieldViolation =>
  field.test(violation.field)
    ? { field: violation.field.replace(field, name), description: description ?? violation.description }
    : violation

/** Words a refusal of translated parameters in terms of those that the caller sent. */
export const explain = (renamings: ReadonlyArray<Renaming>, error: A2AError): A2AError =>
  error._tag === "InvalidParams" && error.violations
    ? invalidFields(error.violations.map((violation) => renamings.reduce(rename, violation)))
    : error

/** The body of a REST error, which in 0.3 is JSON-RPC's error object. Python's client goes by `type`. */
export const writeRestError = (error: A2AError) => ({
  code: errorCodes[error._tag].jsonRpc,
  type: error._tag.replace(/(Error)?$/, "Error"),
  message: error.message,
  data: detailsOf(error)
})

/** What such a body says. Python's servers send the message alone. */
export const readRestError = (body: unknown): WireError | undefined =>
  Predicate.isObject(body) && typeof body.message === "string"
    ? {
        message: body.message,
        details: body.data,
        jsonRpc: typeof body.code === "number" ? body.code : undefined
      }
    : undefined
