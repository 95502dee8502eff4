/** The bridge's tools: one for each skill, and two for work that outlasts a call. */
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
import type { AgentSkill } from "../../domain/protocol/index.ts"
import { collisionAmong, toolNameOf } from "../../support/tool-names.ts"
import { ServeError } from "../gateway/listen.ts"
import { messageOf, SkillArguments, TaskArguments } from "./arguments.ts"
import { follow } from "./follow.ts"
import { cancelTask, errorResult, getTask, resultOf } from "./results.ts"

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

const addSkill = (
  client: Client,
  wait: Duration.Input,
  { id, name, description, examples = [] }: AgentSkill
) =>
  addTool(
    {
      name: toolNameOf(id),
      title: name,
      description: [description, ...examples.map((example) => `Example: ${example}`)].join("\n")
    },
    SkillArguments,
    (input) =>
      follow(client.stream({ message: messageOf(input, id) }), wait, (taskId) =>
        client.cancel({ id: taskId })
      )
  )

const addGetTask = (client: Client, wait: Duration.Input) =>
  addTool(
    {
      name: getTask,
      description: `Waits for a task of ${client.card.name} that was still working, and gives its result.`,
      annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: true }
    },
    TaskArguments,
    ({ taskId }) => follow(client.watch({ id: taskId }), wait)
  )

const addCancelTask = (client: Client) =>
  addTool(
    {
      name: cancelTask,
      description: `Cancels a task of ${client.card.name} that is working or has asked a question.`
    },
    TaskArguments,
    ({ taskId }) =>
      Effect.flatMap(McpSchema.McpRequestContext, ({ protocolVersion }) =>
        Effect.match(client.cancel({ id: taskId }), {
          onSuccess: (task) =>
            new McpSchema.CallToolResult({ ...resultOf({ task }, protocolVersion), isError: false }),
          onFailure: (error) => errorResult(classify(error) ?? "internal", error.message)
        })
      )
  )

export const addTools = Effect.fnUntraced(function* (client: Client, wait: Duration.Input) {
  const { name, skills } = client.card
  const collision = collisionAmong([...skills.map(({ id }) => id), getTask, cancelTask])
  if (skills.length === 0 || collision) {
    const why = collision ?? "its card has no skills"
    return yield* new ServeError({ message: `Cannot offer ${name} over MCP: ${why}` })
  }
  for (const skill of skills) yield* addSkill(client, wait, skill)
  yield* addGetTask(client, wait)
  yield* addCancelTask(client)
})
