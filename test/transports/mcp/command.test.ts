import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { expect, it, onTestFinished } from "vitest"
import { fetchCard } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { host } from "../../adapters/agents/model/provider.ts"
import { listen } from "../../support/engine.ts"
import { command, run, spawnNode } from "../../support/process.ts"

const connect = async (transport) => {
  const mcp = new Client({ name: "test", version: "1" })
  await mcp.connect(transport)
  onTestFinished(() => mcp.close())
  const { name } = (await mcp.listTools()).tools[0]
  return (message, options) => mcp.callTool({ name, arguments: { message } }, undefined, options)
}

it("serves the official client on standard input and output", async () => {
  const server = await listen(demo)
  const call = await connect(
    new StdioClientTransport({ command: process.execPath, args: [...command, "mcp", server.url] })
  )
  expect((await call("Hello")).content[0].text).toBe("Hello")

  const stop = new AbortController()
  await expect(call("sleep 600000", { signal: stop.signal, onprogress: () => stop.abort() })).rejects.toThrow(
    "abort"
  )
  const canceled = async () => (await server.run(server.engine.list({ status: "TASK_STATE_CANCELED" }))).tasks
  await expect.poll(canceled).toHaveLength(1)
})

it("prints nothing but protocol, answers what it was asked, and ends with its input", async () => {
  const { url } = await listen({
    ...demo,
    skills: [{ id: "work", name: "Work", description: "Works", tags: [] }]
  })
  const clientInfo = { name: "test", version: "1" }
  const input = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "work", arguments: { message: "chunks 2 20" } } }
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`)
  const { code, stdout, stderr } = await run(["mcp", url], { input: input.join("") })
  const lines = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
  expect([code, stderr, lines.map(({ id }) => id)]).toEqual([0, "", [1, 2]])
  expect(lines[1].result.content[0].text).toBe("chunk-0 chunk-1 ")
})

it("serves on a port", async () => {
  const bridge = spawnNode([...command, "mcp", (await listen(demo)).url, "--http-port", "0", "--wait", "0"])
  onTestFinished(() => bridge.stop())
  const [url] = await bridge.printed(/http:\S+/)
  const call = await connect(new StreamableHTTPClientTransport(new URL(url)))
  expect((await call("sleep 600000")).structuredContent.note).toMatch(/^Still working/)
})

it.each([
  [[], /Cannot offer Demo over MCP: its card has no skills/],
  [["a.b", "a b"], /"a.b" and "a b" would both be the tool a_b/],
  [undefined, /127\.0\.0\.1/]
])("refuses in one line to start on the skills %j", async (ids, why) => {
  const card = await fetchCard((await listen(demo)).url)
  const skills = ids?.map((id) => ({ ...card.skills[0], id }))
  const url = await host((request, response) =>
    skills
      ? response.setHeader("content-type", "application/json").end(JSON.stringify({ ...card, skills }))
      : request.destroy()
  )
  const { code, stdout, stderr } = await run(["mcp", url])
  expect([code, stdout, stderr.split("\n")]).toEqual([1, "", [expect.stringMatching(why), ""]])
})
