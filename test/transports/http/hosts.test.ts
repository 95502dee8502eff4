import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { describe, expect, test } from "vitest"
import { interfacesOf } from "../../../src/domain/protocol/interfaces.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { Frame } from "../../../src/index.ts"
import { engineLayer } from "../../support/engine.ts"
import { answerOf, events, message, pieces, post, result } from "../../support/rpc.ts"
import { call, gatewayLayer, hosts, http, open, reasonOf, sendBody, unfinished } from "./support.ts"

describe.for(Object.entries(hosts))("in %s", ([name, host]) => {
  test("the card's own URLs take calls", async () => {
    const url = await host(engineLayer(demo))
    const { body: card } = await call(`${url}.well-known/agent-card.json`)
    const [jsonRpc, rest] = card.supportedInterfaces
    expect([jsonRpc.url, `${rest.url}/`]).toEqual([url, url])
    for (const spelling of [jsonRpc.url, rest.url]) {
      const { task } = await result(spelling, "SendMessage", { message: message("é漢") })
      expect(answerOf((await call(`${rest.url}/tasks/${task.id}`)).body)).toBe("é漢")
    }
    const offered = interfacesOf(card).some(({ url }) => url.startsWith("ws"))
    expect(offered).toBe(name === "its own server")
  })

  test("the limits on a body can be lifted", async () => {
    const url = await host(engineLayer(demo, { limits: { requestBytes: Infinity, bodyMillis: Infinity } }))
    expect(answerOf((await result(url, "SendMessage", { message: message("hello") })).task)).toBe("hello")
  })

  test("a stream has ids, and keep-alives that end no event", async () => {
    const url = await host(engineLayer(demo), { keepAlive: 10 })
    const body = { message: message("chunks 2 100") }
    const { headers, body: text } = await call(`${url}message:stream`, { body })
    expect(headers["content-type"]).toBe("text/event-stream")
    expect(text).toMatch(/^((: keep-alive\n)*id: \d+\ndata: .+\n\n)+(: keep-alive\n)*$/)
    expect(text).toContain(": keep-alive\n")
  })

  test("a dropped stream leaves its task running, and resumes", async () => {
    const url = await host(engineLayer(demo))
    const stream = events(await post(url, "SendStreamingMessage", { message: message("chunks 5 20") }))
    const { id, data } = (await stream.next()).value
    await stream.return()
    const resumed = await fetch(`${url}tasks/${data.result.task.id}:subscribe`, {
      headers: { "last-event-id": String(id) }
    })
    const frames = await Array.fromAsync(events(resumed))
    expect(frames.map((frame) => frame.id)).toEqual(frames.map((_, index) => id + index))
    const chunks = frames.flatMap((frame) => frame.data.artifactUpdate?.artifact.parts ?? [])
    expect(chunks.map(({ text }) => text).join("")).toBe(pieces("chunk", 5))
  })

  test("unknown paths and methods get JSON", async () => {
    const url = await host(engineLayer(demo))
    expect(await call(`${url}nothing/here`)).toMatchObject({ status: 404, body: { error: { code: 404 } } })
    expect(await call(url)).toMatchObject({
      status: 405,
      headers: { allow: "POST" },
      body: { jsonrpc: "2.0", error: { code: -32601 } }
    })
    expect(await call(`${url}tasks/x:cancel`, { method: "PUT" })).toMatchObject({
      status: 405,
      body: { error: { code: 405 } }
    })
    expect(await http(`${url}healthz`, { method: "HEAD" })).toMatchObject({ status: 200, body: "" })
  })

  test("the longest ids reach the engine", async () => {
    const url = await host(engineLayer(demo))
    const id = (length) => encodeURIComponent("é/:%".repeat(64).slice(0, length))
    expect(reasonOf(await call(`${url}${id(255)}/tasks/${id(255)}`))).toBe("TASK_NOT_FOUND")
    expect(reasonOf(await call(`${url}tasks/${id(256)}`))).toBe("INVALID_PARAMS")
  })

  test("a body may be as large as the limit and no larger", async () => {
    const url = await host(engineLayer(demo, { limits: { requestBytes: 1000 } }))
    const body = (bytes) => JSON.stringify(sendBody("hi")).padEnd(bytes)
    expect((await call(url, { body: body(1000) })).body).toHaveProperty("result")
    const refused = [
      await call(url, { body: body(1001) }),
      await unfinished(url, body(1001)),
      await unfinished(`${url}message:send`, "{", { "content-length": 2 ** 30 })
    ]
    expect(refused.map((reply) => [reply.status, reasonOf(reply)])).toEqual(
      Array(3).fill([413, "REQUEST_TOO_LARGE"])
    )
  })

  test("a body that stops coming is refused", async () => {
    const url = await host(engineLayer(demo, { limits: { bodyMillis: 50 } }))
    expect(await unfinished(url, "{")).toMatchObject({
      status: 408,
      body: { error: { message: "The request's body did not arrive within 50 ms" } }
    })
  })

  test("a stalled reader stops the pulling, and goes on with nothing lost", async () => {
    const total = 1000
    const padding = { message: message("x".repeat(100_000)) }
    let pulled = 0
    const frames = Stream.fromEffectRepeat(Effect.sync(() => new Frame(++pulled, padding))).pipe(
      Stream.take(total)
    )
    const stream = () => Effect.succeed({ value: frames, extensions: [] })
    const url = await host(gatewayLayer(demo, {}, () => ({ stream })))

    const response = await open(`${url}tasks/any:subscribe`)
    let before
    await expect.poll(() => before === (before = pulled), { interval: 200, timeout: 30_000 }).toBe(true)
    expect(pulled).toBeLessThan(total / 4)
    let lineEnds = 0
    for await (const chunk of response) {
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lineEnds++
    }
    expect(lineEnds).toBe(3 * total)
  })

  test("abandoned streams and sends are let go", async () => {
    let held = 0
    const hold = Effect.acquireRelease(
      Effect.sync(() => held++),
      () => Effect.sync(() => held--)
    )
    const url = await host(
      gatewayLayer(demo, {}, ({ stream, unary }) => ({
        stream: (...args) => Effect.andThen(hold, stream(...args)),
        unary: (...args) => Effect.scoped(Effect.andThen(hold, unary(...args)))
      }))
    )
    const { task } = await result(url, "SendMessage", { message: message("ask") })
    const resources = (kind) => process.getActiveResourcesInfo().filter((one) => one === kind).length
    const [timers, sockets] = [resources("Timeout"), resources("TCPSocketWrap")]

    const count = name === "its own server" ? 1000 : 100
    const responses = []
    while (responses.length < count) {
      responses.push(
        ...(await Promise.all(Array.from({ length: 100 }, () => open(`${url}tasks/${task.id}:subscribe`))))
      )
    }
    const abort = new AbortController()
    const blocked = call(url, { body: sendBody("sleep 600000"), signal: abort.signal }).catch(() => {})
    await expect.poll(() => held, { timeout: 30_000 }).toBe(count + 1)

    abort.abort()
    await blocked
    for (const response of responses) response.destroy()
    await expect.poll(() => held, { timeout: 30_000 }).toBe(0)
    await expect.poll(() => resources("TCPSocketWrap"), { timeout: 30_000 }).toBeLessThanOrEqual(sockets)
    expect(resources("Timeout")).toBeLessThan(timers + 10)
  })
})
