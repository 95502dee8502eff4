import { once } from "node:events"
import { get } from "node:https"
import { connect } from "node:net"
import { expect, test, vi } from "vitest"
import { WebSocket } from "ws"
import { interfacesOf } from "../../../src/domain/protocol/interfaces.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { selfSigned } from "../../support/certificates.ts"
import { listen } from "../../support/engine.ts"
import { events, message, post, result } from "../../support/rpc.ts"
import { call, http, open, read, sendBody } from "./support.ts"

const dial = async (address) => {
  const socket = connect(Number(/:(\d+)\/?$/.exec(address)[1]), "127.0.0.1")
  await once(socket, "connect")
  return socket.on("error", () => {}).resume()
}

const closed = (socket) => new Promise((resolve) => socket.on("close", resolve))

const getCard = async (url, options) =>
  read((await once(get(`${url}.well-known/agent-card.json`, { agent: false, ...options }), "response"))[0])

test("a port that is taken is named", async () => {
  const { port } = new URL((await listen(demo)).url)
  await expect(listen(demo, {}, { port: Number(port) })).rejects.toThrow(`Cannot listen on 127.0.0.1:${port}`)
})

test("a target may be a whole URL", async () => {
  const { url } = await listen(demo)
  const socket = await dial(url)
  socket.end(`GET ${url}healthz HTTP/1.1\r\nHost: localhost\r\n\r\n`)
  expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 200/)
})

test("with TLS the card says https and wss", async () => {
  const tls = selfSigned()
  const { url } = await listen(demo, {}, { tls })
  const { body } = await getCard(url, { ca: tls.cert })
  expect(body.url).toMatch(/^https:/)
  const secure = interfacesOf(body).find((one) => one.url.startsWith("wss:"))
  const socket = new WebSocket(secure.url, "a2a.v1", { ca: tls.cert, headers: { "a2a-version": "1.0" } })
  await once(socket, "open")
  socket.terminate()
})

test("with an authority, a client needs a certificate", async () => {
  const [tls, client] = [selfSigned(), selfSigned()]
  const { url } = await listen(demo, {}, { tls: { ...tls, ca: client.cert } })
  expect((await getCard(url, { ca: tls.cert, ...client })).status).toBe(200)
  await expect(getCard(url, { ca: tls.cert })).rejects.toThrow()
  await expect(getCard(url, { ca: tls.cert, ...tls })).rejects.toThrow()
})

test("TLS options that could not work are refused at the start", async () => {
  const tls = selfSigned()
  for (const [wrong, problem] of [
    [{ key: selfSigned().key }, "The TLS key is not the certificate's"],
    [{ key: "" }, "The TLS key is not one in PEM"],
    [{ cert: tls.key }, "The TLS certificate is not one in PEM"],
    [{ ca: "" }, "The TLS authority is not a certificate"]
  ]) {
    await expect(listen(demo, {}, { tls: { ...tls, ...wrong } })).rejects.toThrow(problem)
  }
})

test("a request that offers HTTP/2 is served as it is", async () => {
  const { url } = await listen(demo)
  const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "" }
  expect((await call(url, { headers, body: sendBody("hi") })).body).toHaveProperty("result")
})

test("a refused client cannot go on sending for ever", async () => {
  const socket = await dial((await listen(demo)).url)
  socket.write("POST /nowhere HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
  const dripping = setInterval(() => socket.write("1\r\nx\r\n"), 20)
  await closed(socket)
  clearInterval(dripping)
  expect(socket.bytesRead).toBeGreaterThan(0)
})

test("a stream that waits behind another on its connection is let go with it", async () => {
  const { url } = await listen(demo, { limits: { streamsPerCaller: 2 } })
  const { task } = await result(url, "SendMessage", { message: message("ask") })
  const subscribe = () => open(`${url}tasks/${task.id}:subscribe`)
  const socket = await dial(url)
  socket.write(`GET /tasks/${task.id}:subscribe HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(2))
  await once(socket, "data")
  socket.destroy()
  const streams = []
  await vi.waitFor(async () => {
    const response = await subscribe()
    if (response.statusCode === 200) streams.push(response)
    expect(streams).toHaveLength(2)
  }, 30_000)
  for (const stream of streams) stream.destroy()
})

test("a server that is draining is alive and not ready", async () => {
  const { url, engine, run } = await listen(demo)
  expect(await http(`${url}readyz`)).toMatchObject({ status: 200, body: { status: "ok" } })
  await run(engine.shutdown)
  expect(await http(`${url}readyz`)).toMatchObject({ status: 503, headers: { "retry-after": "1" } })
  expect((await http(`${url}healthz`)).status).toBe(200)
})

test("on shutdown streams are told to resume elsewhere, and every connection and port closes", async () => {
  const { url, grpcAddress, runtime } = await listen(demo, {}, { grpcPort: 0 })
  const { task } = await result(url, "SendMessage", { message: message("ask") })
  const frames = Array.fromAsync(events(await post(url, "SubscribeToTask", { id: task.id })))
  const webSocket = new WebSocket(url, "a2a.v1", { headers: { "a2a-version": "1.0" } })
  await once(webSocket, "open")
  const halfSent = await dial(url)
  halfSent.write("GET / HT")
  const ends = Promise.all([closed(webSocket), closed(halfSent)])

  await runtime.dispose()
  expect((await frames).at(-1).data.error.message).toContain("Subscribe to the task again")
  expect((await ends)[0]).toBe(1001)
  for (const address of [url, grpcAddress]) await expect(dial(address)).rejects.toThrow("ECONNREFUSED")
})
