/** What the page asks for, by path and query. */
import * as Effect from "effect/Effect"
import * as References from "effect/References"
import * as Schema from "effect/Schema"
import { isPicture } from "../../application/inspector/contents.ts"
import type { Inspection } from "../../application/inspector/inspection.ts"
import { FailureClass } from "../../domain/protocol/extensions.ts"
import type { Part } from "../../domain/protocol/index.ts"
import { json, refusal, type Reply } from "./reply.ts"

// No database takes a NUL.
const Text = Schema.String.check(Schema.isPattern(/^[^\0]*$/, { message: "Expected text without a NUL" }))
const optionalText = Schema.optionalKey(Text)
const atLeast = (minimum: number) =>
  Schema.NumberFromString.check(Schema.isInt(), Schema.isGreaterThanOrEqualTo(minimum))

const optionalCount = Schema.optionalKey(atLeast(1))

const listQuery = Schema.Struct({
  search: optionalText,
  state: optionalText,
  agent: optionalText,
  tenant: optionalText,
  owner: optionalText,
  failureClass: Schema.optionalKey(FailureClass),
  failedStep: optionalText,
  error: optionalText,
  before: optionalText
})
const taskQuery = Schema.Struct({
  taskId: Text,
  version: optionalCount,
  generation: optionalCount
})
const extentQuery = Schema.Struct({
  messages: optionalCount,
  artifacts: optionalCount,
  children: optionalCount,
  parts: optionalCount,
  characters: optionalCount,
  spans: optionalCount
})
const fileQuery = Schema.Struct({ taskId: Text, number: atLeast(0) })

const bodyOf = ({ raw, text, data }: Part) =>
  raw === undefined ? (text ?? JSON.stringify(data, undefined, 2)) : Buffer.from(raw, "base64")

/** A file's own name and type are its sender's word, so neither reaches a header unless it is a picture's type. */
const fileReply = (file: Part): Reply => ({
  status: 200,
  type: (isPicture(file) && file.mediaType) || "application/octet-stream",
  body: bodyOf(file),
  isDownload: true
})

const route = Effect.fnUntraced(function* (inspection: Inspection, path: string, query: unknown) {
  const given = <A>(schema: Schema.Codec<A, unknown>) => Schema.decodeUnknownEffect(schema)(query)
  switch (path) {
    case "api/overview":
      return json(yield* inspection.overview)
    case "api/tasks":
      return json(yield* inspection.list(yield* given(listQuery)))
    case "api/report":
      return json(yield* inspection.report(yield* given(taskQuery), yield* given(extentQuery)))
    case "api/audit":
      return json(yield* inspection.audit((yield* given(taskQuery)).taskId))
    case "api/task":
      return { ...json(yield* inspection.task(yield* given(taskQuery))), isDownload: true }
    case "api/file": {
      const { taskId, number } = yield* given(fileQuery)
      return fileReply(yield* inspection.file(taskId, number))
    }
    default:
      return refusal(404, "Nothing is served here")
  }
})

const refusals = {
  SchemaError: (message: string) => refusal(400, message),
  AuditError: (message: string) => refusal(404, message),
  StoreError: (message: string) => refusal(503, `The store cannot be read: ${message}`)
}

export const answerApi = (inspection: Inspection, path: string, query: string) =>
  route(inspection, path, Object.fromEntries(new URLSearchParams(query))).pipe(
    Effect.catch((error) => Effect.succeed(refusals[error._tag](error.message))),
    // The page shows what is damaged. Its readers would also log it, at every poll.
    Effect.provideService(References.MinimumLogLevel, "None")
  )
