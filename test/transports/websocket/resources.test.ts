import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { Agent, foldFrames } from "../../../src/index.ts"
import { message } from "../../support/rpc.ts"
import { patiently, peer, serve } from "./support.ts"

const sleeping = () => ({ message: message("sleep 600000") })

describe("what a WebSocket costs the server", () => {
  it("is nothing once 1,000 streams are abandoned, while their task goes on", async () => {
    const { url, streams, sockets } = await serve()
    const owner = await peer(url)
    const { id } = (
      await owner.call("SendMessage", { ...sleeping(), configuration: { returnImmediately: true } })
    ).result.task
    const peers = await Promise.all([1, 2, 3, 4].map(() => peer(url)))
    for (const { request } of peers)
      for (let count = 0; count < 250; count++) request("SubscribeToTask", { id })
    await expect.poll(streams, patiently).toBe(1000)
    for (const { ws } of peers) ws.terminate()
    await expect.poll(() => [streams(), sockets.size], patiently).toEqual([0, 1])
    expect((await owner.call("GetTask", { id })).result.status.state).toBe("TASK_STATE_WORKING")
  })

  it("is no buffer while its reader stalls, and the reader then gets everything", async () => {
    const [count, chunk] = [400, "x".repeat(64 * 1024)]
    const agent = Agent.make({
      name: "Flood",
      description: "Writes more than a socket holds",
      run: (turn) => Effect.forEach(Array(count).fill(chunk), (text) => turn.append("answer", text))
    })
    const { url, sockets } = await serve({ agent, shareAnonymousTasks: true })
    const [stalled, other] = [await peer(url), await peer(url)]
    stalled.ws.pause()
    const stream = stalled.request("SendStreamingMessage", { message: message("go") })
    const completed = async () =>
      (await other.call("ListTasks", { status: "TASK_STATE_COMPLETED" })).result.totalSize
    await expect.poll(completed, patiently).toBe(1)

    const [socket] = sockets
    await expect.poll(() => socket.writableNeedDrain, patiently).toBe(true)
    expect(socket.writableLength).toBeLessThan(4 * chunk.length)
    const asked = stalled.request("ListTasks")
    stalled.ws.resume()
    expect(foldFrames(await stalled.streamed(stream)).artifacts[0].parts).toHaveLength(count)
    expect(stalled.received.findLast(({ result }) => result).id).toBe(stream)
    expect((await stalled.first(asked)).result.totalSize).toBe(1)
  })

  it("is one answer at a time when a stalled reader has asked for many large ones", async () => {
    const { url, sockets } = await serve()
    const stalled = await peer(url)
    const text = "x".repeat(250_000)
    const { id } = (await stalled.call("SendMessage", { message: message(text) })).result.task
    stalled.ws.pause()
    const asked = Array.from({ length: 60 }, () => stalled.request("GetTask", { id }))
    const [socket] = sockets
    await expect.poll(() => socket.writableNeedDrain, patiently).toBe(true)
    await (await peer(url)).call("ListTasks")
    expect(socket.writableLength).toBeLessThan(3 * text.length)
    stalled.ws.resume()
    for (const request of asked) expect((await stalled.first(request)).result.id).toBe(id)
  })

  it("ends when the peer stops answering pings", async () => {
    const { url, streams } = await serve({ timing: { keepAlive: 20 } })
    const { request, closed } = await peer(url, {}, { autoPong: false })
    request("SendStreamingMessage", sleeping())
    expect(await closed).toBe(1006)
    await expect.poll(streams, patiently).toBe(0)
  })

  it("ends when it is idle, which one with an open stream is not", async () => {
    const { url } = await serve({ timing: { keepAlive: 100, idle: 300 } })
    const busy = await peer(url)
    await busy.first(busy.request("SendStreamingMessage", sleeping()))
    expect(await (await peer(url)).closed).toBe(1000)
    expect((await busy.call("ListTasks")).result.totalSize).toBe(1)
  })
})
