import { once } from "node:events"
import { describe, expect, it, onTestFinished } from "vitest"
import { WebSocketServer } from "ws"
import * as Auth from "../../../src/adapters/auth/index.ts"
import { connect, foldFrames } from "../../../src/client.ts"
import { bindingNames } from "../../../src/transports/gateway/operations.ts"
import { answerOf, pieces } from "../../support/rpc.ts"
import { patiently, serve } from "./support.ts"

const clientOf = async (url, options = {}) => {
  const card = {
    name: "Peer",
    supportedInterfaces: [{ url, protocolBinding: bindingNames.websocket, protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } }
  }
  const client = await connect(card, { retry: { times: 0, delay: 1 }, ...options })
  onTestFinished(client.close)
  return client
}

/** A server that does with each request whatever `answer` does. */
const mock = async (answer) => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 })
  onTestFinished(() => server.close())
  server.on("connection", (ws, upgrade) => ws.on("message", (data) => answer(ws, JSON.parse(data), upgrade)))
  await once(server, "listening")
  return `ws://127.0.0.1:${server.address().port}/`
}
const reply = (ws, members) => ws.send(JSON.stringify({ jsonrpc: "2.0", ...members }))
const task = { id: "t", contextId: "c", status: { state: "TASK_STATE_COMPLETED" } }

describe("the WebSocket client", () => {
  it("makes all its calls on one connection, and releases it", async () => {
    const { url, sockets } = await serve()
    const client = await clientOf(url)
    const texts = Array.from({ length: 50 }, (_, index) => `text ${index}`)
    const answers = await Promise.all(texts.map((text) => client.send(text)))
    expect(answers.map(({ task }) => answerOf(task))).toEqual(texts)
    expect(sockets.size).toBe(1)
    await client.close()
    await expect.poll(() => sockets.size, patiently).toBe(0)
    await expect(client.list()).rejects.toMatchObject({ message: "The client was closed" })
  })

  it("tells the server when it leaves a stream", async () => {
    const { url, streams, sockets } = await serve()
    for await (const _ of (await clientOf(url)).stream("sleep 600000")) break
    await expect.poll(streams, patiently).toBe(0)
    expect(sockets.size).toBe(1)
  })

  it("delivers each chunk once over connections that keep being cut", async () => {
    const { url, sockets } = await serve()
    const events = []
    for await (const event of (await clientOf(url)).stream("chunks 40 2")) {
      if (events.push(event) % 5 === 0) for (const socket of sockets) socket.destroy()
    }
    expect(answerOf(foldFrames(events))).toBe(pieces("chunk", 40))
    expect(foldFrames(events).metadata).toBeUndefined()
  })

  it("stops a stream whose reader lags, and resumes it from its position", async () => {
    const requests = []
    const at = (position) => ({ "urn:a2a-ledger:extensions:position:v1": position })
    const update = (position, state) => ({
      statusUpdate: { taskId: "t", contextId: "c", status: { state }, metadata: at(position) }
    })
    const url = await mock((ws, request) => {
      const { id, method, serviceParams } = request
      requests.push(request)
      if (method !== "SubscribeToTask") return
      const from = Number(serviceParams["last-event-id"] ?? 1)
      reply(ws, { id, result: { task: { ...task, status: { state: 2 }, metadata: at(from) } } })
      for (let next = from + 1; next <= 100; next++)
        reply(ws, { id, result: update(next, next < 100 ? 2 : 3) })
      reply(ws, { method: "ws/StreamEnd", params: { id } })
    })
    const positions = []
    for await (const { position } of (await clientOf(url, { maxResponseBytes: 5000 })).subscribe({
      id: "t"
    })) {
      if (positions.push(Number(position)) > 1) continue
      await expect.poll(() => requests.map(({ method }) => method), patiently).toContain("ws/CancelStream")
    }
    expect(positions).toEqual(Array.from({ length: 100 }, (_, index) => index + 1))
  })

  it("puts credentials in the handshake, and other service parameters in the request", async () => {
    const url = await mock((ws, { id, serviceParams }, { headers, url }) =>
      reply(ws, {
        id,
        result: { ...task, metadata: { serviceParams, authorization: headers.authorization, url } }
      })
    )
    const client = await clientOf(url, { credentials: { bearer: "secret" }, headers: { "x-trace": "1" } })
    expect((await client.get({ id: "t" })).metadata).toEqual({
      serviceParams: { "x-trace": "1" },
      authorization: "Bearer secret",
      url: "/?A2A-Version=1.0"
    })
  })

  it("learns that its credentials are wrong or have lapsed, and goes on with new ones", async () => {
    let valid = "first"
    const auth = Auth.custom(({ authorization }) =>
      authorization === `Bearer ${valid}` ? { subject: "ann", tenants: "all" } : undefined
    )
    const { url } = await serve({ auth })
    await expect((await clientOf(url, { credentials: { bearer: "no" } })).list()).rejects.toMatchObject({
      _tag: "Unauthenticated"
    })
    let held = valid
    const client = await clientOf(url, { credentials: ({ refresh }) => (refresh ? (held = valid) : held) })
    const { id } = (await client.send("hi")).task
    valid = "second"
    expect((await client.get({ id })).id).toBe(id)
  })

  it("reads the binding's own errors as those of every binding", async () => {
    const client = await clientOf((await serve({ limits: { requestsPerSecond: 1 } })).url)
    await expect(Promise.all(Array.from({ length: 30 }, () => client.list()))).rejects.toMatchObject({
      _tag: "RateLimited",
      retryAfterSeconds: 1
    })
  })

  it("blames a request that is too large, while a stream beside it resumes", async () => {
    const client = await clientOf((await serve({ limits: { requestBytes: 2000 } })).url)
    const stream = client.stream("sleep 600000")[Symbol.asyncIterator]()
    const { id } = (await stream.next()).value.task
    await expect(client.send("x".repeat(5000))).rejects.toMatchObject({ _tag: "RequestTooLarge" })
    await client.cancel({ id })
    const rest = await Array.fromAsync({ [Symbol.asyncIterator]: () => stream })
    expect(foldFrames(rest).status.state).toBe("TASK_STATE_CANCELED")
  })

  it.each([
    ["HTML", (ws) => ws.send("<html>"), { reason: "bad-response" }],
    ["bytes", (ws) => ws.send(Buffer.from("{}")), { reason: "bad-response" }],
    ["an id that was never used", (ws) => reply(ws, { id: 99, result: task }), { reason: "bad-response" }],
    ["no task", (ws, { id }) => reply(ws, { id, result: {} }), { reason: "bad-response" }],
    [
      "too much",
      (ws, { id }) => reply(ws, { id, result: { ...task, id: "x".repeat(2000) } }),
      { reason: "too-large" }
    ],
    ["a cut", (ws) => ws.terminate(), { reason: "disconnected" }],
    ["close code 4002", (ws) => ws.close(4002), { _tag: "VersionNotSupported" }]
  ])("fails with the cause when a server answers with %s", async (_, answer, error) => {
    const client = await clientOf(await mock(answer), { maxResponseBytes: 1000 })
    await expect(client.get({ id: "t" })).rejects.toMatchObject(error)
  })

  it("fails as unreachable where no server listens any more, or the URL is none", async () => {
    const gone = new WebSocketServer({ host: "127.0.0.1", port: 0 })
    await once(gone, "listening")
    const url = `ws://127.0.0.1:${gone.address().port}/`
    await new Promise((resolve) => gone.close(resolve))
    for (const target of [url, "nowhere"]) {
      await expect((await clientOf(target)).list()).rejects.toMatchObject({ reason: "unreachable" })
    }
  })
})
