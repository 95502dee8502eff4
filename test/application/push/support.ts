/** A webhook on loopback, and an engine that may post to it. */
import { once } from "node:events"
import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import * as Stream from "effect/Stream"
import { onTestFinished, vi } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { failedPushes } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { startEngine } from "../../support/engine.ts"
import { message } from "../../support/rpc.ts"

export const eventually = (check) => vi.waitFor(check, { timeout: 45_000, interval: 20 })

export const givenUp = Stream.runCollect(failedPushes)

/** `answer` gives a status, now or later, and may be replaced. Only requests answered with a 2xx are `accepted`. */
export const startWebhook = async (answer = () => 200) => {
  const hook = { answer, requests: [], accepted: [] }
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming).catch(() => undefined)
    if (bytes === undefined) return
    const request = {
      path: incoming.url,
      headers: incoming.headers,
      generation: Number(incoming.headers["a2a-generation"]),
      bytes,
      get body() {
        return JSON.parse(bytes.toString())
      }
    }
    hook.requests.push(request)
    const status = await Promise.resolve(hook.answer(request, response))
    if (status === undefined) return
    if (status < 300) hook.accepted.push(request)
    response.writeHead(status).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const { port } = server.address()
  return Object.assign(hook, {
    port,
    url: `http://127.0.0.1:${port}/hook`,
    generations: () => hook.accepted.map(({ generation }) => generation),
    /** Waits for a task's last notification. */
    completed: () =>
      eventually(() => {
        if (!hook.accepted.some(({ bytes }) => /"state":"(TASK_STATE_COMPLETED|completed)"/.test(bytes)))
          throw new Error(`No completion among ${hook.generations().join()}`)
      })
  })
}

export const hangUp = (_, response) => void response.destroy()
export const never = () => new Promise(() => {})
export const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, index) => first + index)

export const sendRequest = (text, config, details = {}) => ({
  message: message(text, details),
  configuration: { taskPushNotificationConfig: config }
})

export const startPushing = async ({ url = "memory", agent = demo, push = {}, ...options } = {}) => {
  const started = await startEngine(agent, {
    store: storeFromUrl(url),
    push: { allowPrivate: true, ...push },
    ...options
  })
  const { engine, run } = started
  return { ...started, send: async (...request) => (await run(engine.send(sendRequest(...request)))).task }
}
