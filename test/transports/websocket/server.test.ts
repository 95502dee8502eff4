import { once } from "node:events"
import { describe, expect, it } from "vitest"
import { position } from "../../../src/domain/protocol/extensions.ts"
import { foldFrames } from "../../../src/index.ts"
import { answerOf, message, pieces } from "../../support/rpc.ts"
import { peer, reasonOf, refusal, serve } from "./support.ts"

const say = (text, details) => ({ message: message(text, details) })

describe("the WebSocket handshake", () => {
  it("needs the subprotocol and a version that is served", async () => {
    const { url } = await serve()
    expect(await refusal(url, { "a2a-version": "1.0" }, ["chat"])).toMatchObject({
      status: 400,
      message: "Offer the subprotocol a2a.v1"
    })
    expect(await refusal(url, {})).toMatchObject({
      status: 400,
      message: expect.stringContaining("A2A-Version")
    })
    expect(await refusal(`${url}?A2A-Version=1.0`, { "a2a-version": "2.0" })).toMatchObject({ status: 400 })
  })

  it("tells a page of a wrong version with a close code, since it cannot see a status", async () => {
    const { url } = await serve()
    expect(await (await peer(url, { "a2a-version": "2.0", origin: "https://app.test" })).closed).toBe(4002)
  })
})

describe("calls on one WebSocket", () => {
  it("run side by side, each stream in order and ended by ws/StreamEnd", async () => {
    const { request, call, streamed, about, ws } = await peer((await serve()).url)
    expect(ws.protocol).toBe("a2a.v1")
    const slow = request("SendMessage", say("sleep 600000"))
    const streams = [30, 20, 10].map((count) => [
      count,
      request("SendStreamingMessage", say(`chunks ${count} 1`))
    ])
    expect(answerOf((await call("SendMessage", say("é漢"))).result.task)).toBe("é漢")
    for (const [count, id] of streams) {
      const frames = await streamed(id)
      expect(answerOf(foldFrames(frames))).toBe(pieces("chunk", count))
      expect(JSON.stringify(frames)).not.toContain(position.uri)
    }
    expect(about(slow)).toEqual([])
  })

  it("stop one stream on ws/CancelStream, and leave its task and other streams alone", async () => {
    const { request, first, notify, streamed, call } = await peer((await serve()).url)
    const stream = request("SendStreamingMessage", say("sleep 600000"))
    const { id } = (await first(stream)).result.task
    const other = request("SubscribeToTask", { id })
    await first(other)
    notify("ws/CancelStream", { id: stream })
    const before = await streamed(stream)
    expect((await call("GetTask", { id })).result.status.state).toBe("TASK_STATE_WORKING")
    await call("CancelTask", { id })
    expect((await streamed(other)).at(-1).statusUpdate.status.state).toBe("TASK_STATE_CANCELED")
    expect(await streamed(stream)).toEqual(before)
  })

  it("take service parameters from the query, which a request's own override in any case", async () => {
    const { url } = await serve()
    const { request, streamed } = await peer(`${url}?A2A-Extensions=${encodeURIComponent(position.uri)}`)
    const frames = await streamed(request("SendStreamingMessage", say("chunks 3")))
    const positions = frames.map((frame) => Object.values(frame)[0].metadata[position.metadataKey])
    expect(positions).toEqual(positions.map((_, index) => positions[0] + index))

    const serviceParams = { "Last-Event-ID": String(positions.at(-2)), "A2A-Extensions": "" }
    const rest = await streamed(request("SubscribeToTask", { id: frames[0].task.id }, { serviceParams }))
    expect(rest.map((frame) => Object.keys(frame)[0])).toEqual(["task", "statusUpdate"])
    expect(JSON.stringify(rest)).not.toContain(position.uri)
  })

  it("answer each bad message with an error, while a stream beside them goes on", async () => {
    const { request, first, streamed, call, ws, about, notify } = await peer((await serve()).url)
    const stream = request("SendStreamingMessage", say("sleep 600000"))
    const { id } = (await first(stream)).result.task

    for (const text of ["{", "", "[]", "7", `{"id":${stream}}`]) ws.send(text)
    notify("GetTask", { id })
    notify("GetTask", { id }, { id: stream })
    for (const params of [undefined, 7, { id: 999 }]) notify("ws/CancelStream", params)
    notify("ws/Unknown")
    const codeOf = async (...request) => (await call(...request)).error.code
    expect(await codeOf("ws/Unknown")).toBe(-32601)
    expect(await codeOf("constructor")).toBe(-32601)
    expect(await codeOf("GetTask", { id: 7 })).toBe(-32602)
    expect(await codeOf("SubscribeToTask", { id: "missing" })).toBe(-32001)
    expect(await codeOf("GetTask", { id }, { serviceParams: { "a2a-version": "0.3" } })).toBe(-32009)
    for (const serviceParams of [
      [],
      { a: 1 },
      { a: "1", A: "2" },
      { a: "1\r\nb: 2" },
      { a: "x".repeat(20_000) }
    ]) {
      expect(await codeOf("GetTask", { id }, { serviceParams })).toBe(-32600)
    }
    expect(about(null).map(({ error }) => error.code)).toEqual([-32700, -32700, ...Array(5).fill(-32600)])

    await call("CancelTask", { id })
    await streamed(stream)
    expect(about(stream).filter(({ error }) => error)).toEqual([])
  })

  it("are bounded in number, and a finished one makes room", async () => {
    const { request, first, call, notify, streamed } = await peer(
      (await serve({ limits: { requestsPerConnection: 2 } })).url
    )
    const streams = [1, 2].map(() => request("SendStreamingMessage", say("sleep 600000")))
    await Promise.all(streams.map(first))
    const refused = await call("ListTasks")
    expect([refused.error.code, reasonOf(refused)]).toEqual([-32000, "WS_TOO_MANY_IN_FLIGHT"])
    notify("ws/CancelStream", { id: streams[0] })
    await streamed(streams[0])
    expect((await call("ListTasks")).result.totalSize).toBe(2)
  })
})

describe("a WebSocket is closed", () => {
  it.each([
    [1003, "a binary message", (ws) => ws.send(Buffer.from("{}"))],
    [1007, "text that is not UTF-8", (ws) => ws.send(Buffer.from([0xff]), { binary: false })],
    [1009, "a message over the limit", (ws) => ws.send("x".repeat(2000))],
    [4000, "a hundred malformed messages in a row", (ws) => Array.from({ length: 100 }, () => ws.send("{"))]
  ])("with %i after %s, and no other is", async (code, _, misbehave) => {
    const { url } = await serve({ limits: { requestBytes: 1000 } })
    const [bad, good] = [await peer(url), await peer(url)]
    misbehave(bad.ws)
    expect(await bad.closed).toBe(code)
    expect((await good.call("ListTasks")).result.tasks).toEqual([])
  })

  it("with 1001 when the server stops, after an error for each call in flight", async () => {
    const { url, runtime } = await serve()
    const { request, first, closed, about } = await peer(url)
    const stream = request("SendStreamingMessage", say("sleep 600000"))
    await first(stream)
    await runtime.dispose()
    expect(await closed).toBe(1001)
    expect(reasonOf(about(stream).at(-1))).toBe("UNAVAILABLE")
  })
})

it("a stream with a 64-bit id can be canceled, and ends under the very digits", async () => {
  const { ws, call, received } = await peer((await serve()).url)
  const { task } = (await call("SendMessage", say("ask"))).result
  const id = "1798876800123456789"
  ws.send(`{"jsonrpc":"2.0","id":${id},"method":"SubscribeToTask","params":{"id":"${task.id}"}}`)
  await expect.poll(() => received.length).toBe(2)
  ws.send(`{"jsonrpc":"2.0","method":"ws/CancelStream","params":{"id":${id}}}`)
  const [text] = await once(ws, "message")
  expect(String(text)).toBe(`{"jsonrpc":"2.0","method":"ws/StreamEnd","params":{"id":${id}}}`)
})
