import { Client as McpClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { expect, it, onTestFinished } from "vitest"
import { Client } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { dataPart, filePart } from "../../../src/index.ts"
import { bridgeOverHttp } from "../../../src/mcp.ts"
import { listen } from "../../support/engine.ts"

const skill = (id) => ({ id, name: `Skill ${id}`, description: `Does ${id}`, tags: [] })

const bridge = async (agent = {}, { wait, client: clientOptions = {} } = {}) => {
  const server = await listen({ ...demo, skills: [skill("work")], ...agent })
  const url = await server.run(
    Client.make(server.url, clientOptions).pipe(
      Effect.flatMap((client) => bridgeOverHttp(client, { port: 0, wait })),
      Scope.provide(server.runtime.scope)
    )
  )
  const mcp = new McpClient({ name: "test", version: "1" })
  await mcp.connect(new StreamableHTTPClientTransport(new URL(url)))
  onTestFinished(() => mcp.close())
  const call = (name, given, options) => mcp.callTool({ name, arguments: given }, undefined, options)
  const states = async () =>
    (await server.run(server.engine.list({}))).tasks.map(({ status }) => status.state)
  return { url, mcp, call, states }
}

it("offers a tool for each skill, and tells the agent which was called", async () => {
  const { mcp, call } = await bridge({
    skills: [{ ...skill("plan.trip"), examples: ["To Oslo"] }, skill("book")],
    run: (turn) => turn.complete(turn.message.metadata.skillId)
  })
  const { tools } = await mcp.listTools()
  expect(tools.map(({ name }) => name)).toEqual(["plan_trip", "book", "get_task", "cancel_task"])
  expect(tools[0]).toMatchObject({
    title: "Skill plan.trip",
    description: "Does plan.trip\nExample: To Oslo",
    inputSchema: { required: ["message"] }
  })
  expect((await call("plan_trip", { message: "Go" })).content[0].text).toBe("plan.trip")
})

it("reports progress, and joins the chunks", async () => {
  const { call } = await bridge()
  const seen = []
  const result = await call("work", { message: "chunks 3" }, { onprogress: (report) => seen.push(report) })
  expect(result.content[0]).toEqual({ type: "text", text: "chunk-0 chunk-1 chunk-2 " })
  expect(result.structuredContent).toMatchObject({ state: "completed", text: "chunk-0 chunk-1 chunk-2 " })
  expect(seen.map(({ message }) => message)).toEqual(
    expect.arrayContaining(["working", "chunk-0 ", "chunk-2 "])
  )
  expect(seen.map(({ progress }) => progress)).toEqual(seen.map((_, index) => index + 1))
})

it("carries data and files both ways", async () => {
  const { call } = await bridge()
  const file = (mediaType, filename) => ({ base64: "aGk=", mediaType, filename })
  const files = [
    file("image/png"),
    file("audio/wav"),
    file("text/csv", "a b.csv"),
    file(),
    { url: "https://example.com/a" }
  ]
  const { content, structuredContent } = await call("work", { message: "", data: { size: 3 }, files })
  expect(content.slice(0, -1)).toEqual([
    { type: "text", text: '{"size":3}' },
    { type: "image", mimeType: "image/png", data: "aGk=" },
    { type: "audio", mimeType: "audio/wav", data: "aGk=" },
    { type: "resource", resource: { uri: "a2a:///a%20b.csv", mimeType: "text/csv", text: "hi" } },
    {
      type: "resource",
      resource: { uri: "a2a:///file", mimeType: "application/octet-stream", blob: "aGk=" }
    },
    { type: "resource_link", uri: "https://example.com/a", name: "https://example.com/a" }
  ])
  expect(structuredContent.data).toEqual([{ size: 3 }])
})

it.each(["2024-11-05", "2025-03-26"])(
  "gives a client of %s only content that it knows",
  async (protocolVersion) => {
    const parts = [
      filePart(new URL("https://example.com/a")),
      filePart(Buffer.from("hi"), { mediaType: "audio/wav" }),
      dataPart(null)
    ]
    const { url } = await bridge({ run: (turn) => turn.complete(parts) })
    const post = (method, params, headers = {}) =>
      fetch(url, {
        method: "POST",
        headers: {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          ...headers
        },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })
      })
    const opened = await post("initialize", {
      protocolVersion,
      capabilities: {},
      clientInfo: { name: "old", version: "1" }
    })
    const session = { "mcp-session-id": opened.headers.get("mcp-session-id") }
    const { result } = await (
      await post("tools/call", { name: "work", arguments: { message: "Go" } }, session)
    ).json()
    const audio = protocolVersion === "2024-11-05" ? "resource" : "audio"
    expect(result.content.map(({ type }) => type)).toEqual(["text", audio, "text", "text"])
  }
)

it.each([true, false])("carries a question across, with streaming %s", async (streaming) => {
  const { call } = await bridge({ streaming }, { client: { pollInterval: 10 } })
  const asked = await call("work", { message: "ask", taskId: null, contextId: "" })
  const { taskId, contextId } = asked.structuredContent
  expect(asked).toMatchObject({ isError: false, structuredContent: { state: "input-required" } })
  expect(asked.content.map(({ text }) => text)).toEqual([
    "What should I do?",
    expect.stringContaining(taskId)
  ])

  const answered = await call("work", { message: "This", taskId })
  expect(answered.structuredContent).toMatchObject({ state: "completed", taskId, text: "This" })
  expect((await call("work", { message: "More", contextId })).structuredContent.contextId).toBe(contextId)
})

it("returns a request for authorization while the task waits for it", async () => {
  const { call } = await bridge({
    run: (turn) => Effect.andThen(turn.awaitingAuth("Sign in here"), Effect.never)
  })
  expect((await call("work", { message: "Go" })).structuredContent).toMatchObject({
    state: "auth-required",
    text: "Sign in here"
  })
})

it("returns a bare message", async () => {
  const { call } = await bridge({ mayReply: true, run: (turn) => turn.reply("Hello") })
  expect((await call("work", { message: "Hi" })).content).toEqual([{ type: "text", text: "Hello" }])
})

it.each([
  ["work", { message: "fail" }, "transient", "Failed as asked."],
  ["work", { message: "Hi", taskId: "gone" }, "invalid-request", "Task not found"],
  ["work", { text: "Hi" }, "invalid-request", "text"],
  ["work", { message: "Hi", files: [{ filename: "a" }] }, "invalid-request", "either url or base64"],
  ["work", { message: "Hi", files: [{ base64: "?" }] }, "invalid-request", "raw"],
  ["get_task", { taskId: "gone" }, "invalid-request", "Task not found"],
  ["cancel_task", { taskId: "gone" }, "invalid-request", "Task not found"]
])("gives %s %j a tool error with its class", async (name, given, failureClass, words) => {
  const { isError, content, structuredContent } = await (await bridge()).call(name, given)
  expect([isError, structuredContent.failureClass]).toEqual([true, failureClass])
  expect(content[0].text).toContain(words)
  expect(content.at(-1).text).toContain(`(${failureClass})`)
})

it("cancels the task when the call is canceled", async () => {
  const { call, states } = await bridge()
  const stop = new AbortController()
  const onprogress = () => stop.abort()
  await expect(
    call("work", { message: "sleep 600000" }, { signal: stop.signal, onprogress })
  ).rejects.toThrow("abort")
  await expect.poll(states).toEqual(["TASK_STATE_CANCELED"])
})

it("cancels a task that it hears of only after the cancel", async () => {
  const [begun, speak] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
  const run = Effect.fnUntraced(function* (turn) {
    yield* Deferred.succeed(begun, undefined)
    yield* Deferred.await(speak)
    yield* turn.status("At last")
    return yield* Effect.never
  })
  const { mcp, call, states } = await bridge({ mayReply: true, run })
  const stop = new AbortController()
  const calling = call("work", { message: "Go" }, { signal: stop.signal })
  await Effect.runPromise(Deferred.await(begun))
  stop.abort()
  await expect(calling).rejects.toThrow("abort")
  await mcp.ping()
  Deferred.doneUnsafe(speak, Effect.void)
  await expect.poll(states).toEqual(["TASK_STATE_CANCELED"])
})

it("hands long work back as a task to wait for or to cancel", async () => {
  const finish = Deferred.makeUnsafe()
  const run = (turn) => Effect.andThen(Deferred.await(finish), turn.artifact("answer", "At last"))
  const { call } = await bridge({ run }, { wait: "50 millis" })
  const begin = async () => (await call("work", { message: "Go" })).structuredContent
  const [{ taskId, note }, other] = [await begin(), await begin()]
  expect(note).toContain(`Call get_task with taskId "${taskId}"`)
  expect((await call("get_task", { taskId })).structuredContent.note).toMatch(/^Still working/)
  expect(await call("cancel_task", { taskId: other.taskId })).toMatchObject({
    isError: false,
    structuredContent: { state: "canceled" }
  })

  Deferred.doneUnsafe(finish, Effect.void)
  await expect.poll(async () => (await call("get_task", { taskId })).content[0].text).toBe("At last")
})

it("reports an error that comes after the wait is over", async () => {
  const { call } = await bridge({}, { wait: 0 })
  expect((await call("get_task", { taskId: "gone" })).isError).toBe(true)
})

it("refuses web pages, and bodies that are too large", async () => {
  const { url } = await bridge()
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" }
  const status = async (init) => (await fetch(url, { method: "POST", headers, body: "{}", ...init })).status
  expect(await status({ headers: { ...headers, origin: "https://example.com" } })).toBe(403)
  expect(await status({ body: " ".repeat(17 * 2 ** 20) })).toBe(413)
})

it("answers questions that are asked in place, one call for each", async () => {
  const run = Effect.fnUntraced(function* (turn) {
    const [from, to] = [yield* turn.question("from", "From?"), yield* turn.question("to", "To?")]
    yield* turn.artifact("answer", [...from.parts, ...to.parts])
  })
  const { call } = await bridge({ run })
  const { taskId, ...first } = (await call("work", { message: "Book" })).structuredContent
  const later = [
    await call("work", { message: "Oslo ", taskId }),
    await call("get_task", { taskId }),
    await call("work", { message: "Rome", taskId })
  ]
  expect([first, ...later.map(({ structuredContent }) => structuredContent)]).toMatchObject([
    { state: "input-required", text: "From?" },
    { state: "input-required", text: "To?" },
    { state: "input-required", text: "To?" },
    { state: "completed", text: "Oslo Rome" }
  ])
})
