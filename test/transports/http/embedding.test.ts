import * as HttpRouter from "effect/http/HttpRouter"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import express from "express"
import { expect, onTestFinished, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { routes } from "../../../src/index.ts"
import { createHandlers } from "../../../src/node.ts"
import { engineLayer } from "../../support/engine.ts"
import { sqliteStore } from "../../support/process.ts"
import { answerOf, message, result, rpc } from "../../support/rpc.ts"
import { afterExpressJson, call, hosts, http, jsonHeaders, sendBody, serveListener } from "./support.ts"

const start = async (options = {}) => {
  const a2a = await createHandlers(demo, { store: "memory", drain: 0, ...options })
  onTestFinished(a2a.close)
  return a2a
}

test.for(["Express", "Hono", "an HttpRouter"])("%s keeps its own routes", async (name) => {
  const url = await hosts[name](engineLayer(demo))
  expect((await http(new URL("/mine", url))).body).toBe("mine")
})

test("a body that express.json() has read is served, within the limit", async () => {
  const url = await afterExpressJson(engineLayer(demo, { limits: { requestBytes: 1000 } }))
  const { task } = await result(url, "SendMessage", { message: message("ask") })
  const canceled = await call(`${url}tasks/${task.id}:cancel`, { method: "POST" })
  expect(canceled.body.status.state).toBe("TASK_STATE_CANCELED")
  const unparsed = { headers: { "content-type": "application/a2a+json" }, body: { message: message("hi") } }
  expect(answerOf((await call(`${url}message:send`, unparsed)).body.task)).toBe("hi")
  expect((await call(url, { body: sendBody("x".repeat(1000)) })).status).toBe(413)
})

test("at an Express app's root, what the engine does not serve goes on to the app", async () => {
  const app = express().use((await start()).node)
  app.use((request, response) => response.send(`app: ${request.method} ${request.url}`))
  const url = await serveListener(app)
  expect((await http(url)).body).toBe("app: GET /")
  expect((await http(`${url}/login`, { body: "a=b" })).body).toBe("app: POST /login")
  expect(await rpc(url, "GetTask", { id: "x" })).toMatchObject({ error: { code: -32001 } })
})

test("the handlers need no Effect, and a closed engine's tasks are there for the next", async () => {
  const store = sqliteStore()
  const first = await start({ store })
  const sent = await first.fetch(
    new Request("http://localhost/", {
      method: "POST",
      headers: jsonHeaders,
      body: JSON.stringify(sendBody("kept"))
    })
  )
  const { task } = (await sent.json()).result
  await first.close()
  const url = await serveListener((await start({ store })).node)
  expect(answerOf(await result(url, "GetTask", { id: task.id }))).toBe("kept")
})

test.for([
  [{ store: "redis://localhost" }, "A store is"],
  [{ publicUrl: "example.com" }, "The public URL must be an http or https URL"],
  [{ publicUrl: "https://user:secret@example.com/" }, "no credentials"],
  [{ cors: ["app.example.com"] }, "A CORS origin must be"]
])("%j is refused at the start", async ([options, problem]) => {
  await expect(start(options)).rejects.toThrow(problem)
})

test("under a prefixed router, the card names the whole path", async () => {
  const prefixed = Layer.effect(
    HttpRouter.HttpRouter,
    Effect.map(HttpRouter.HttpRouter, (router) => router.prefixed("/api"))
  )
  const app = Layer.provide(routes({ prefix: "my agent/" }), [prefixed, engineLayer(demo)])
  const { handler, dispose } = HttpRouter.toWebHandler(app, { disableLogger: true })
  onTestFinished(dispose)
  const card = await handler(new Request("https://localhost/api/my agent/.well-known/agent.json"))
  expect((await card.json()).url).toBe("https://localhost/api/my%20agent/")
})

test.for([
  ["listens to", (request, next) => (request.on("data", () => {}), next())],
  ["listens to afterwards", (request, next) => (next(), request.on("data", () => {}))],
  ["reads as text", (request, next) => (request.setEncoding("utf8"), next())],
  ["reads as hex, a while later", (request, next) => (request.setEncoding("hex"), setImmediate(() => next()))]
])("a body that the app %s is served, whole or in pieces", async ([, middleware]) => {
  const app = express().use((request, _, next) => void middleware(request, next))
  const url = await serveListener(app.use((await start()).node))
  for (const text of ["résumé", "résumé ".repeat(200_000)]) {
    const { task } = await result(url, "SendMessage", { message: message(text) })
    expect(answerOf(task) === text).toBe(true)
  }
})
