/** The `mcp` command. */
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { agentFlags } from "../client/flags.ts"
import { clientFor } from "../client/run-calls.ts"
import { writeLines } from "../client/terminal.ts"
import { duration, maybe, port } from "../shared/flags.ts"

const mcpFlags = {
  ...Struct.omit(agentFlags, ["json"]),
  httpPort: port("http-port", "Serve on this port of 127.0.0.1, not on standard input and output"),
  wait: maybe(duration("wait", "How long a call waits for its task before it returns the task's id (45s)"))
}
type McpInput = Command.Command.Config.Infer<typeof mcpFlags>

const runMcp = Effect.fnUntraced(function* ({ httpPort, wait, ...input }: McpInput) {
  // Loaded here, since MCP's schemas would add a third to the time that every other command takes.
  const { bridgeOverHttp, bridgeOverStdio } = yield* Effect.promise(
    () => import("../../transports/mcp/server.ts")
  )
  const client = yield* clientFor({ ...input, json: false })
  if (httpPort === undefined) return yield* bridgeOverStdio(client, { wait })
  const url = yield* bridgeOverHttp(client, { port: httpPort, wait })
  writeLines([`${client.card.name} is listening on ${url}`])
  return yield* Effect.never
}, Effect.scoped)

export const mcpCommand = Command.make("mcp", mcpFlags, runMcp).pipe(
  Command.withDescription("Offer an agent to MCP clients, a tool for each of its skills")
)
