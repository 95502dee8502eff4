import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { mcpFlags } from "./mcp-flags.ts"

const mcp = Command.make("mcp", mcpFlags, (input) =>
  Effect.flatMap(
    Effect.promise(() => import("./run-mcp.ts")),
    ({ runMcp }) => runMcp(input)
  )
).pipe(Command.withDescription("Offer an agent to MCP clients, a tool for each of its skills"))

export const commands = [mcp] as const
