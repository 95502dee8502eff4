import { join } from "node:path"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { expect, it, onTestFinished, vi } from "vitest"
import { failureClassOf, textOf, userMessage } from "../../../src/index.ts"
import { fromMcp } from "../../../src/mcp.ts"
import { converse, host, startProvider, toolResults, traceOf } from "../../adapters/agents/model/provider.ts"
import { run as runCommand, serve } from "../../support/process.ts"
import { notesServer } from "./notes.ts"

const done = { tokens: ["Done."] }
const stdio = { command: process.execPath, args: [join(import.meta.dirname, "notes.ts")] }

const overHttp = async (tools, revision, outage = { isOn: false }) => {
  const sockets = new Set()
  const sessions = new Map()
  const headers = []
  const url = await host(async (request, response) => {
    if (outage.isOn) return request.destroy()
    sockets.add(request.socket)
    headers.push(request.headers)
    const id = request.headers["mcp-session-id"]
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end()
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (fresh) => void sessions.set(fresh, transport)
    })
    await notesServer(tools, revision).connect(transport)
    return transport.handleRequest(request, response)
  })
  return { url, sessions, headers, sockets }
}

const open = (options) => {
  const scope = Scope.makeUnsafe()
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  return Effect.runPromise(Scope.provide(fromMcp(options), scope))
}

it("takes its name, skills, instructions and tools from the server", async () => {
  const { url, headers } = await overHttp()
  const agent = await open({ server: { url, headers: { authorization: "Bearer t" } }, tools: ["notes.read"] })
  expect(agent).toMatchObject({
    name: "Notes",
    skills: [{ id: "notes.read", description: "Does notes.read" }]
  })

  const { send, requests } = await converse(agent, [{ calls: [["notes_read", { title: "tea" }]] }, done])
  expect(textOf(await send("Go"))).toBe("Done.")
  expect(requests[0].messages[0]).toEqual({ role: "system", content: "Quote notes exactly." })
  expect(requests[0].tools.map((tool) => tool.function.name)).toEqual(["ask_user", "notes_read"])
  expect(requests[0].tools[1].function.parameters.properties).toEqual({ title: { type: "string" } })
  expect(toolResults(requests[1])).toEqual(["The note on tea"])
  expect(new Set(headers.map(({ authorization }) => authorization))).toEqual(new Set(["Bearer t"]))
})

it("tells the model of refusals, and of results of every kind", async () => {
  const { url } = await overHttp()
  const calls = [
    ["refuse", {}],
    ["strict", {}],
    ["count", "[]"],
    ["count", {}],
    ["draw", {}]
  ]
  const { send, requests } = await converse(await open({ server: { url } }), [{ calls }, done])
  const task = await send("Go")
  expect(toolResults(requests[1])).toEqual([
    "That note is locked",
    expect.stringContaining("A title is needed"),
    "The arguments must be a JSON object.",
    '{"notes":2}',
    "A sketch\n[image/png omitted]"
  ])
  expect(traceOf(task).map(({ failed }) => failed)).toEqual([true, true, true, false, false])
})

it("gives the model structured content once, and a file of text as text", async () => {
  const structuredContent = { notes: 2 }
  const saying = (text) => () => ({ content: [{ type: "text", text }], structuredContent })
  const resource = { uri: "file:///a.csv", mimeType: "text/csv", blob: btoa("a,b") }
  const tools = {
    summary: saying("Counted"),
    same: saying('{ "notes": 2 }'),
    csv: () => ({ content: [{ type: "resource", resource }] })
  }
  const agent = await open({ server: { url: (await overHttp(tools)).url } })
  const { send, requests } = await converse(agent, [
    { calls: Object.keys(tools).map((name) => [name, {}]) },
    done
  ])
  await send("Go")
  expect(toolResults(requests[1])).toEqual(['Counted\n{"notes":2}', '{ "notes": 2 }', "a,b"])
})

it("speaks an older revision to a server that knows no other", async () => {
  const { url, headers } = await overHttp(undefined, "2025-03-26")
  expect((await open({ server: { url } })).skills).toHaveLength(5)
  expect(headers.at(-1)["mcp-protocol-version"]).toBe("2025-03-26")
})

it("replaces a session that expired between tasks", async () => {
  const { url, sessions } = await overHttp()
  const { send } = await converse(await open({ server: { url } }), [done, done])
  await send("First")
  sessions.clear()
  expect([textOf(await send("Second")), sessions.size]).toEqual(["Done.", 1])
})

it("fails tasks while its server is away, and goes on once it is back", async () => {
  const outage = { isOn: false }
  const cut = () => {
    outage.isOn = true
    for (const socket of server.sockets) socket.destroy()
    return new Promise(() => {})
  }
  const server = await overHttp({ cut }, undefined, outage)
  const { send, requests } = await converse(await open({ server: { url: server.url } }), [
    { calls: [["cut", {}]] },
    done
  ])
  const failed = [await send("Cut short"), await send("Meanwhile")]
  expect(failed.map(({ status }) => failureClassOf(status))).toEqual(["transient", "transient"])
  expect(requests).toHaveLength(1)
  outage.isOn = false
  expect(textOf(await send("Again"))).toBe("Done.")
})

it("passes a cancel on to the tool", async () => {
  const signals = []
  const { url } = await overHttp({ wait: (_, { signal }) => new Promise(() => signals.push(signal)) })
  const { engine, run } = await converse(await open({ server: { url } }), [{ calls: [["wait", {}]] }])
  const { task } = await run(
    engine.send({ message: userMessage("Go"), configuration: { returnImmediately: true } })
  )
  await expect.poll(() => signals.length).toBe(1)
  await run(engine.cancel({ id: task.id }))
  await expect.poll(() => signals[0].aborted).toBe(true)
})

it("fails the task whose server died, and starts another for the next", async () => {
  vi.stubEnv("MODEL_API_KEY", "kept")
  onTestFinished(() => void vi.unstubAllEnvs())
  const whoami = ["whoami", {}]
  const agent = await open({ server: { ...stdio, env: { GIVEN: "yes" } } })
  const { send } = await converse(agent, [{ calls: [whoami, ["die", {}]] }, { calls: [whoami] }, done])
  const [failed, next] = [await send("First"), await send("Second")]
  expect([failureClassOf(failed.status), textOf(next)]).toEqual(["transient", "Done."])

  const [before, after] = [failed, next].map((task) => JSON.parse(traceOf(task)[0].result))
  expect(after.pid).not.toBe(before.pid)
  expect([after.env.GIVEN, after.env.MODEL_API_KEY]).toEqual(["yes", undefined])
})

it.each([
  [{}, undefined, "has no tools"],
  [undefined, ["nope"], 'has no tool named "nope"'],
  [{ "a.b": 1, "a/b": 1 }, undefined, '"a.b" and "a/b" would both be the tool a_b']
])("refuses a server with the tools %j, when asked for %j", async (offered, tools, why) => {
  const { url } = await overHttp(offered)
  await expect(open({ server: { url }, tools })).rejects.toThrow(why)
})

it("refuses a command that does not exist", async () => {
  await expect(open({ server: { command: join(import.meta.dirname, "absent") } })).rejects.toThrow(
    /absent: Cannot spawn/
  )
})

it("runs the example", async () => {
  const provider = await startProvider([{ calls: [["notes_read", { title: "tea" }]] }, done])
  const env = { MODEL_URL: provider.url, MCP_SERVER: (await overHttp()).url }
  const { url } = await serve(["examples/mcp-agent.ts", "--store", "memory"], { env })
  const { code, stdout } = await runCommand(["send", url, "Go"])
  expect([code, stdout]).toEqual([0, expect.stringContaining("Done.")])
  expect(toolResults(provider.requests[1])).toEqual(["The note on tea"])
})
