/** What an MCP client passes to the bridge's tools. The descriptions are read by its model. */
import * as Schema from "effect/Schema"
import { userMessage } from "../../application/client/message.ts"
import type { Message, Part } from "../../domain/protocol/index.ts"

const optionalText = (description: string) => Schema.optionalKey(Schema.String.annotate({ description }))

const File = Schema.Struct({
  url: optionalText("Where the agent can fetch the file"),
  base64: optionalText("The file's bytes, in place of a URL"),
  filename: Schema.optionalKey(Schema.String),
  mediaType: Schema.optionalKey(Schema.String)
}).check(Schema.makeFilter(({ url, base64 }) => !url !== !base64 || "Expected either url or base64"))

export const SkillArguments = Schema.Struct({
  message: Schema.String.annotate({ description: "What to ask of the agent, or the answer to its question" }),
  data: Schema.optionalKey(Schema.JsonObject.annotate({ description: "Structured input" })),
  files: Schema.optionalKey(Schema.Array(File)),
  taskId: optionalText("Only to answer a question: the task that asked it"),
  contextId: optionalText("To go on with a conversation: the contextId of an earlier result")
})

export const TaskArguments = Schema.Struct({ taskId: Schema.NonEmptyString })

/** Models often fill in what they could leave out, so an empty string counts as absent. */
export const messageOf = (
  { message, data, files = [], taskId, contextId }: typeof SkillArguments.Type,
  skillId: string
): Message => {
  const attached: Array<Part> = [
    ...(data ? [{ data }] : []),
    ...files.map(({ url, base64, ...details }) => (url ? { url, ...details } : { raw: base64, ...details }))
  ]
  return userMessage(message === "" && attached.length > 0 ? attached : [message, ...attached], {
    taskId: taskId || undefined,
    contextId: contextId || undefined,
    // A2A has no field for choosing a skill.
    metadata: { skillId }
  })
}
