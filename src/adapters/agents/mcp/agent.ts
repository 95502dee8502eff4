/** A model agent whose tools and skills are those of an MCP server. */
import type { LanguageModel } from "effect/ai/LanguageModel"
import type { McpClient } from "effect/ai/McpClient"
import { ConfigurationError, McpClientError } from "effect/ai/McpClientError"
import type * as McpSchema from "effect/ai/McpSchema"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as RcRef from "effect/RcRef"
import type * as Scope from "effect/Scope"
import type { AgentSkill } from "../../../domain/protocol/index.ts"
import { withoutSecrets } from "../../../support/text.ts"
import { collisionAmong } from "../../../support/tool-names.ts"
import type { Agent } from "../../../ports/agent/agent.ts"
import { modelAgent, type ModelOptions } from "../model/agent.ts"
import { type McpServerAddress, openSession } from "./session.ts"
import { failSession, runnableTool } from "./tools.ts"

/** The name, description and system prompt are the server's own unless given. */
export interface McpAgentOptions extends Partial<ModelOptions> {
  readonly server: McpServerAddress
  /** The names of the tools to use. All of the server's unless given. */
  readonly tools?: ReadonlyArray<string> | undefined
}

const unusable = (description: string, cause?: unknown) =>
  new McpClientError({ reason: new ConfigurationError({ description, cause }) })

// A command's arguments may hold secrets too.
const labelOf = (server: McpServerAddress) =>
  "url" in server ? withoutSecrets(String(server.url)) : server.command

const toolsOf = Effect.fnUntraced(function* (client: McpClient, wanted: McpAgentOptions["tools"]) {
  const tools = (yield* client.listTools()).filter(({ name }) => wanted?.includes(name) ?? true)
  const names = tools.map(({ name }) => name)
  const missing = wanted?.find((name) => !names.includes(name))
  if (missing !== undefined) return yield* unusable(`it has no tool named "${missing}"`)
  if (tools.length === 0) return yield* unusable("it has no tools")
  const collision = collisionAmong(names)
  return collision ? yield* unusable(collision) : { client, tools }
})

const skillOf = ({ name, title = name, description }: McpSchema.Tool): AgentSkill => ({
  id: name,
  name: title,
  description: description || title,
  tags: ["mcp"]
})

/** All turns share one session, which lasts as long as the scope. */
export const fromMcp = Effect.fnUntraced(function* ({
  server,
  tools: wanted,
  ...options
}: McpAgentOptions): Effect.fn.Return<Agent<LanguageModel>, McpClientError, Scope.Scope> {
  const session = yield* RcRef.make({ acquire: openSession(server), idleTimeToLive: Duration.infinity })
  const listed = Effect.flatMap(RcRef.get(session), (client) => toolsOf(client, wanted))
  const { client, tools } = yield* Effect.mapError(Effect.scoped(listed), (cause) =>
    unusable(`Cannot use the MCP server ${labelOf(server)}: ${cause.message}`, cause)
  )
  const name = client.serverInfo?.title ?? client.serverInfo?.name ?? "MCP"

  // Listing the tools also shows whether the session is alive, while it can still be replaced at no risk.
  const current = listed.pipe(
    Effect.catch(() => Effect.andThen(RcRef.invalidate(session), listed)),
    Effect.catch(failSession),
    Effect.map((live) => live.tools.map((tool) => runnableTool(live.client, tool)))
  )
  return modelAgent<never>(
    {
      name,
      description: client.serverInfo?.description ?? `Uses the tools of ${name}`,
      system: client.instructions,
      skills: tools.map(skillOf),
      ...options
    },
    current
  )
})
