import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { onTestFinished } from "vitest"
import * as Auth from "../../../src/adapters/auth/index.ts"
import { connect } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { Server } from "../../../src/node.ts"
import { engineLayer } from "../../support/engine.ts"

/** The demo agent on every binding, for `beforeAll`. */
export const startOurs = async () => {
  const agent = {
    ...demo,
    mayReply: true,
    extendedCard: (card) => ({ ...card, name: "Extended" }),
    run: (turn) =>
      turn.text === "reply" ? turn.reply("a bare reply") : Effect.andThen(turn.status(), demo.run(turn))
  }
  const engine = engineLayer(agent, {
    auth: Auth.custom(() => ({ subject: "ada", tenants: "all" })),
    push: { allowPrivate: true }
  })
  const runtime = ManagedRuntime.make(Layer.provide(Server.layer({ port: 0, grpcPort: 0 }), engine))
  return { url: (await runtime.runPromise(Server)).url, stop: () => runtime.dispose() }
}

/** A client for the length of one test, which does not wait long between tries. */
export const clientOf = async (source, options = {}) => {
  const client = await connect(source, {
    cardCache: new Map(),
    ...options,
    retry: { delay: 1, ...options.retry }
  })
  onTestFinished(() => client.close())
  return client
}

export const collect = (events) => Array.fromAsync(events)

/** What a reader that prints each event's output would have printed. */
export const printed = (events) =>
  events
    .flatMap(({ task, artifactUpdate }) => task?.artifacts ?? artifactUpdate?.artifact ?? [])
    .flatMap(({ parts }) => parts.map((part) => part.text))
    .join("")

export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, and got ${JSON.stringify(value)}`)),
    (error) => error
  )

/** An HTTP server that answers as `handle` says, and keeps the requests that it got. */
export const mock = async (handle) => {
  const requests = []
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming)
    const { method, url, headers } = incoming
    const request = {
      method,
      url,
      headers,
      body: body ? JSON.parse(body) : undefined,
      index: requests.length
    }
    requests.push(request)
    const json = (value, status = 200, more = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(value))
    const wrap = (result) => JSON.stringify({ jsonrpc: "2.0", id: request.body?.id, result })
    const events = () => response.writeHead(200, { "content-type": "text/event-stream" })
    await handle(request, {
      raw: response,
      json,
      wrap,
      events,
      result: (result) => json(JSON.parse(wrap(result))),
      error: (code, message) => json({ jsonrpc: "2.0", id: request.body.id, error: { code, message } }),
      stream: (...items) => events().end(items.map((item) => `data: ${wrap(item)}\n\n`).join(""))
    })
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server }
}

export const cardFor = (url, { binding = "JSONRPC", ...rest } = {}) => ({
  name: "Mock",
  supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  ...rest
})

/** A mock, and a client of it. */
export const mocked = async (handle, { card, ...options } = {}) => {
  const peer = await mock(handle)
  return { ...peer, client: await clientOf(cardFor(peer.url, card), options) }
}

const ids = { taskId: "t", contextId: "c" }

export const task = (state, ...texts) => ({
  id: "t",
  contextId: "c",
  status: { state: `TASK_STATE_${state}` },
  ...(texts.length > 0 && { artifacts: [{ artifactId: "a", parts: texts.map((text) => ({ text })) }] })
})

export const status = (state) => ({ statusUpdate: { ...ids, status: { state: `TASK_STATE_${state}` } } })

export const chunk = (text, append = true) => ({
  artifactUpdate: { ...ids, artifact: { artifactId: "a", parts: [{ text }] }, ...(append && { append }) }
})
