import * as Command from "effect/cli/Command"
import * as Struct from "effect/Struct"
import { agentFlags } from "../client/flags.ts"
import { duration, integer, lazily, maybe } from "../shared/flags.ts"

export const mcpFlags = {
  ...Struct.omit(agentFlags, ["json"]),
  httpPort: maybe(
    integer("http-port", "Serve on this port of 127.0.0.1, not on standard input and output", 0, 65_535)
  ),
  wait: maybe(duration("wait", "How long a call waits for its task before it returns the task's id (45s)"))
}
export type McpInput = Command.Command.Config.Infer<typeof mcpFlags>

const mcp = Command.make(
  "mcp",
  mcpFlags,
  lazily(
    () => import("./run-mcp.ts"),
    ({ runMcp }) => runMcp
  )
).pipe(Command.withDescription("Offer an agent to MCP clients, a tool for each of its skills"))

export const commands = [mcp] as const
