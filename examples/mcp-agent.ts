/**
 * An agent that takes its tools and skills from an MCP server, given by its URL or by the command that starts it.
 * The model is that of model-agent.ts, and is set in the same way.
 *
 *   MCP_SERVER=http://127.0.0.1:3001/mcp a2a-ledger serve examples/mcp-agent.ts
 *   MCP_SERVER="node my-server.js" a2a-ledger serve examples/mcp-agent.ts
 */
import { provide } from "a2a-ledger/ai"
import { fromMcp } from "a2a-ledger/mcp"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { model } from "./model-agent.ts"

const [command = "", ...args] = (process.env.MCP_SERVER ?? "http://127.0.0.1:3001/mcp").trim().split(/\s+/)
const server = /^https?:\/\//.test(command) ? { url: command } : { command, args }

// The scope is never closed, so the session lasts as long as the process.
const agent = await Effect.runPromise(Scope.provide(fromMcp({ server }), Scope.makeUnsafe()))

export default provide(agent, model)
