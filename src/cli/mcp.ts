import * as Command from "effect/cli/Command"
import { lazily } from "./lazily.ts"
import { mcpFlags } from "./mcp-flags.ts"

const mcp = Command.make(
  "mcp",
  mcpFlags,
  lazily(
    () => import("./run-mcp.ts"),
    ({ runMcp }) => runMcp
  )
).pipe(Command.withDescription("Offer an agent to MCP clients, a tool for each of its skills"))

export const commands = [mcp] as const
