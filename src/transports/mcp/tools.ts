/** The bridge's tools: one for each skill, and two for work that outlasts a call. A client's model reads the descriptions. */
import * as McpSchema from "effect/ai/McpSchema"
import { McpServer } from "effect/ai/McpServer"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { Client } from "../../application/client/client.ts"
import { classify } from "../../application/client/failures.ts"
import { userMessage } from "../../application/client/message.ts"
import type { Message, Part } from "../../domain/protocol/index.ts"
import { collisionAmong, toolNameOf } from "../../support/tool-names.ts"
import { ServeError } from "../gateway/listen.ts"
import { follow } from "./follow.ts"
import { cancelTask, errorResult, getTask, resultOf } from "./results.ts"

const optionalText = (description: string) => Schema.optionalKey(Schema.String.annotate({ description }))

const File = Schema.Struct({
  url: optionalText("Where the agent can fetch the file"),
  base64: optionalText("The file's bytes, in place of a URL"),
  filename: Schema.optionalKey(Schema.String),
  mediaType: Schema.optionalKey(Schema.String)
}).check(Schema.makeFilter(({ url, base64 }) => !url !== !base64 || "Expected either url or base64"))

const SkillArguments = Schema.Struct({
  message: Schema.String.annotate({ description: "What to ask of the agent, or the answer to its question" }),
  data: Schema.optionalKey(Schema.JsonObject.annotate({ description: "Structured input" })),
  files: Schema.optionalKey(Schema.Array(File)),
  taskId: optionalText("Only to answer a question: the task that asked it"),
  contextId: optionalText("To go on with a conversation: the contextId of an earlier result")
})

const TaskArguments = Schema.Struct({ taskId: Schema.NonEmptyString })

/** Models often fill in what they could leave out, so an empty string counts as absent. */
const messageOf = (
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

// A misspelt `taskId` must not start a new task.
const strictly = { onExcessProperty: "error" } as const

const addTool = Effect.fnUntraced(function* <A>(
  details: Omit<McpSchema.Tool, "inputSchema">,
  schema: Schema.Codec<A>,
  handle: (
    input: A
  ) => Effect.Effect<McpSchema.CallToolResult, never, McpSchema.McpRequestContext | McpServer>
) {
  const server = yield* McpServer
  const decode = Schema.decodeUnknownEffect(schema, strictly)
  const inputSchema = { ...Schema.toJsonSchemaDocument(schema, strictly).schema, type: "object" } as const
  yield* server.addTool({
    tool: new McpSchema.Tool({ ...details, inputSchema }),
    annotations: Context.empty(),
    // Models often write null for what they could leave out.
    handle: (payload: Record<string, unknown> = {}) =>
      decode(Record.filter(payload, Predicate.isNotNull)).pipe(
        Effect.matchEffect({
          onSuccess: handle,
          onFailure: ({ message }) => Effect.succeed(errorResult("invalid-request", message))
        }),
        Effect.provideService(McpServer, server)
      )
  })
})

export const addTools = Effect.fnUntraced(function* (client: Client, wait: Duration.Input) {
  const { name, skills } = client.card
  const collision = collisionAmong([...skills.map(({ id }) => id), getTask, cancelTask])
  if (skills.length === 0 || collision) {
    const why = collision ?? "its card has no skills"
    return yield* new ServeError({ message: `Cannot offer ${name} over MCP: ${why}` })
  }
  const cancel = (id: string) => client.cancel({ id })

  for (const { id, name: title, description, examples = [] } of skills) {
    const lines = [description, ...examples.map((example) => `Example: ${example}`)]
    yield* addTool({ name: toolNameOf(id), title, description: lines.join("\n") }, SkillArguments, (input) =>
      follow(client.stream({ message: messageOf(input, id) }), wait, cancel)
    )
  }

  const getDetails = {
    name: getTask,
    description: `Waits for a task of ${name} that was still working, and gives its result.`,
    annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: true }
  }
  yield* addTool(getDetails, TaskArguments, ({ taskId }) => follow(client.watch({ id: taskId }), wait))

  const description = `Cancels a task of ${name} that is working or has asked a question.`
  yield* addTool({ name: cancelTask, description }, TaskArguments, ({ taskId }) =>
    Effect.flatMap(McpSchema.McpRequestContext, ({ protocolVersion }) =>
      Effect.match(cancel(taskId), {
        onSuccess: (task) =>
          new McpSchema.CallToolResult({ ...resultOf({ task }, protocolVersion), isError: false }),
        onFailure: (error) => errorResult(classify(error) ?? "internal", error.message)
      })
    )
  )
})
