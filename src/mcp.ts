/** `a2a-ledger/mcp`: an agent from an MCP server's tools, and an agent's skills as MCP tools. */
export { fromMcp, type McpAgentOptions } from "./adapters/agents/mcp/agent.ts"
export type { McpServerAddress } from "./adapters/agents/mcp/session.ts"
export { type BridgeOptions, bridgeOverHttp, bridgeOverStdio } from "./transports/mcp/server.ts"
