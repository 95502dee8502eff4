/** An MCP server made with the official SDK. Run as a program, it serves on standard input and output. */
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  ListToolsRequestSchema,
  McpError
} from "@modelcontextprotocol/sdk/types.js"

const said = (text) => ({ content: [{ type: "text", text }] })

const standard = {
  "notes.read": ({ title }) => said(`The note on ${title}`),
  refuse: () => ({ ...said("That note is locked"), isError: true }),
  strict: () => {
    throw new McpError(ErrorCode.InvalidParams, "A title is needed")
  },
  count: () => ({ content: [], structuredContent: { notes: 2 } }),
  draw: () => ({
    content: [...said("A sketch").content, { type: "image", mimeType: "image/png", data: "cG5n" }]
  })
}

/** With `revision`, it speaks only that one. */
export const notesServer = (tools = standard, revision) => {
  const serverInfo = { name: "notes", title: "Notes", version: "1.0.0" }
  const capabilities = { tools: {} }
  const server = new Server(serverInfo, { capabilities, instructions: "Quote notes exactly." })
  if (revision)
    server.setRequestHandler(InitializeRequestSchema, () => ({
      protocolVersion: revision,
      serverInfo,
      capabilities
    }))
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: Object.keys(tools).map((name) => ({
      name,
      description: `Does ${name}`,
      inputSchema: { type: "object", properties: { title: { type: "string" } } }
    }))
  }))
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) =>
    tools[params.name](params.arguments, extra)
  )
  return server
}

if (process.argv[1] === import.meta.filename) {
  console.log('Notes 1.0 is starting\n{"level":"info"}')
  await notesServer({
    whoami: () => said(JSON.stringify({ pid: process.pid, env: process.env })),
    die: () => process.exit(1)
  }).connect(new StdioServerTransport())
}
