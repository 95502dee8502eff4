/** The binding on a bare HTTP server, and a peer that writes its messages by hand. */
import { once } from "node:events"
import { createServer } from "node:http"
import { Context, Effect, Layer } from "effect"
import { expect, onTestFinished } from "vitest"
import { WebSocket } from "ws"
import demo from "../../../src/cli/serve/demo.ts"
import { Gateway } from "../../../src/index.ts"
import { webSocketUpgrade } from "../../../src/transports/websocket/server.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"

export const patiently = { timeout: 30_000, interval: 10 }

const Mounted = Context.Service("test/Mounted")

/** `streams()` counts the streams that the binding holds open on the engine. */
export const serve = async ({ agent = demo, timing, ...options } = {}) => {
  let streams = 0
  const counted = Effect.acquireRelease(
    Effect.sync(() => streams++),
    () => Effect.sync(() => streams--)
  )
  const mount = Gateway.use((gateway) =>
    webSocketUpgrade(
      { ...gateway, stream: (...call) => Effect.tap(gateway.stream(...call), counted) },
      timing
    )
  )
  const runtime = runtimeOf(Layer.provideMerge(Layer.effect(Mounted, mount), engineLayer(agent, options)))
  const upgrade = await runtime.runPromise(Mounted)
  const sockets = new Set()
  const server = createServer().on("upgrade", (request, socket, head) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)))
    upgrade(request, socket, head, {})
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const gateway = await runtime.runPromise(Gateway)
  return {
    url: `ws://127.0.0.1:${server.address().port}/`,
    runtime,
    gateway,
    sockets,
    streams: () => streams
  }
}

/** The HTTP response that refuses a handshake. */
export const refusal = async (url, headers, protocols = ["a2a.v1"]) => {
  const [request, response] = await once(new WebSocket(url, protocols, { headers }), "unexpected-response")
  const body = JSON.parse((await response.toArray()).join(""))
  request.destroy()
  return { status: response.statusCode, headers: response.headers, message: body.error.message }
}

export const peer = async (url, headers = {}, options = {}) => {
  const ws = new WebSocket(url, "a2a.v1", { headers: { "a2a-version": "1.0", ...headers }, ...options })
  onTestFinished(() => ws.terminate())
  const received = []
  ws.on("message", (data) => received.push(JSON.parse(data)))
  const closed = new Promise((resolve) => ws.on("close", resolve))
  await once(ws, "open")
  let lastId = 0

  const notify = (method, params, more = {}) =>
    ws.send(JSON.stringify({ jsonrpc: "2.0", method, params, ...more }))
  const request = (method, params, more = {}) => {
    notify(method, params, { id: ++lastId, ...more })
    return lastId
  }
  const about = (id) => received.filter((one) => one.id === id || one.params?.id === id)
  const first = async (id) => {
    await expect.poll(() => about(id).length, patiently).toBeGreaterThan(0)
    return about(id)[0]
  }
  /** A stream's results, once `ws/StreamEnd` has come. */
  const streamed = async (id) => {
    await expect.poll(() => about(id).at(-1)?.method, patiently).toBe("ws/StreamEnd")
    return about(id).flatMap(({ result }) => result ?? [])
  }
  return {
    ws,
    received,
    closed,
    notify,
    request,
    about,
    first,
    streamed,
    call: (...call) => first(request(...call))
  }
}

export const reasonOf = ({ error }) => error?.data[0].reason
