/** Each limit at its value and one past it, on every binding. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { describe, expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { defaultLimits } from "../../../src/domain/limits.ts"
import { failureClassOf, MemoryStore } from "../../../src/index.ts"
import { message } from "../../support/rpc.ts"
import { as, auth, unreachedWebhooks } from "./support.ts"
import { dial, listenOnAll, outcomeOf, wires } from "./wires.ts"

const nested = (depth) => (depth === 0 ? 1 : { a: nested(depth - 1) })
const say = (text, details) => ({ message: message(text, details) })
const start = (text) => ({ ...say(text), configuration: { returnImmediately: true } })

/** Timers run as ever, but the time of day moves only when it is told to. */
const stoppedClock = () => {
  const real = Effect.runSync(Clock.Clock)
  const clock = Object.assign(Object.create(real), {
    now: Date.now(),
    currentTimeMillisUnsafe: () => clock.now
  })
  return { clock, store: Layer.merge(MemoryStore.layer, Layer.succeed(Clock.Clock, clock)) }
}

describe.each(wires)("$binding $version", (wire) => {
  const serve = async (limits, options) => {
    const { url } = await listenOnAll(demo, { auth, limits, push: unreachedWebhooks, ...options })
    return { url, alice: await dial(url, wire, as("alice")), bob: await dial(url, wire, as("bob")) }
  }

  test("bounds a request's shape by default", async () => {
    const { alice } = await serve()
    const { jsonDepth, idLength, partsPerMessage } = defaultLimits
    const shapes = [
      // The request and its message are two levels.
      [jsonDepth, (depth) => say("hi", { metadata: nested(depth - 2) })],
      [idLength, (length) => say("hi", { messageId: "😀".repeat(length) })],
      [idLength, (length) => say("hi", { contextId: "c".repeat(length) })],
      [partsPerMessage, (count) => say("", { parts: Array(count).fill({ text: "ask" }) })]
    ]
    // 0.3 has no references on two of its bindings.
    if (wire.version === "1.0")
      shapes.push([partsPerMessage, (count) => say("hi", { referenceTaskIds: Array(count).fill("t") })])
    for (const [limit, sized] of shapes) {
      expect(outcomeOf(await alice("SendMessage", sized(limit)))).toBe("ok")
      expect((await alice("SendMessage", sized(limit + 1))).error).toMatchObject({
        _tag: "InvalidParams",
        message: expect.stringContaining(`at most ${String(limit)}`)
      })
    }
    expect(outcomeOf(await alice("GetTask", { id: "i".repeat(idLength) }))).toBe("TaskNotFound")
    expect(outcomeOf(await alice("GetTask", { id: "i".repeat(idLength + 1) }))).toBe("InvalidParams")
  })

  test("bounds a request's bytes", async () => {
    const { alice } = await serve({ requestBytes: 10_000 })
    // Each binding's own framing takes under 300 bytes.
    expect(outcomeOf(await alice("SendMessage", say("x".repeat(9_700))))).toBe("ok")
    expect(outcomeOf(await alice("SendMessage", say("x".repeat(10_000))))).toBe("RequestTooLarge")
    expect(outcomeOf(await alice("SendMessage", say("hello")))).toBe("ok")
  })

  test("bounds a caller's rate, and no other's", async () => {
    const { clock, store } = stoppedClock()
    const { alice, bob } = await serve({ requestsPerSecond: 2 }, { store })
    const get = (call) => call("GetTask", { id: "missing" })
    const thrice = async () => [await get(alice), await get(alice), await get(alice)].map(outcomeOf)
    expect(await thrice()).toEqual(["TaskNotFound", "TaskNotFound", "RateLimited"])
    expect((await get(alice)).error.retryAfterSeconds).toBe(1)
    expect(outcomeOf(await get(bob))).toBe("TaskNotFound")
    clock.now += 500
    expect(await thrice()).toEqual(["TaskNotFound", "RateLimited", "RateLimited"])
  })

  test("bounds a caller's open streams, and gives back the place of one that is dropped", async () => {
    const { url, alice, bob } = await serve({ streamsPerCaller: 2 })
    const { id } = (await alice("SendMessage", say("ask"))).result.task
    const second = await dial(url, wire, as("alice"))
    expect(outcomeOf(await alice("SubscribeToTask", { id: "missing" }))).toBe("TaskNotFound")
    expect(outcomeOf(await alice("SubscribeToTask", { id }))).toBe("ok")
    expect(outcomeOf(await second("SendStreamingMessage", say("sleep 600000")))).toBe("ok")
    expect(outcomeOf(await alice("SubscribeToTask", { id }))).toBe("RateLimited")
    expect(outcomeOf(await alice("SendStreamingMessage", say("hello")))).toBe("RateLimited")
    expect(outcomeOf(await bob("SendStreamingMessage", say("hello")))).toBe("ok")
    await second.close()
    await expect
      .poll(async () => outcomeOf(await alice("SubscribeToTask", { id })), { timeout: 30_000 })
      .toBe("ok")
  })

  test("bounds a task's push configurations", async () => {
    const { alice } = await serve({ pushConfigsPerTask: 2 })
    const taskId = (await alice("SendMessage", say("ask"))).result.task.id
    const create = (id) =>
      alice("CreateTaskPushNotificationConfig", { taskId, id, url: "https://hooks.test/" })
    expect([await create("a"), await create("b"), await create("a")].map(outcomeOf)).toEqual([
      "ok",
      "ok",
      "ok"
    ])
    expect((await create("c")).error.message).toMatch(/\b2\b/)
  })

  test("bounds the waiting tasks, and one owner's share of them", async () => {
    const { url, alice, bob } = await serve({ waitingTasks: 4 }, { role: "api" })
    const queue = async (call, count) => {
      const answers = []
      while (answers.length < count) answers.push(await call("SendMessage", start("hello")))
      return answers
    }
    expect((await queue(alice, 3)).map(outcomeOf)).toEqual(["ok", "ok", "Unavailable"])
    expect((await queue(bob, 2)).map(outcomeOf)).toEqual(["ok", "ok"])
    expect(await queue(await dial(url, wire, as("carol")), 1)).toMatchObject([
      { error: { _tag: "Unavailable", retryAfterSeconds: 1 } }
    ])
  })

  test("bounds a task's log", async () => {
    const { alice } = await serve({ logBytes: 20_000 })
    // An echo is logged twice: as the message, and as the artifact.
    const echo = (length) => alice("SendMessage", say("x".repeat(length)))
    expect((await echo(9_000)).result.task.status.state).toBe("TASK_STATE_COMPLETED")
    expect(failureClassOf((await echo(10_000)).result.task.status)).toBe("budget-exhausted")
    expect((await echo(20_000)).error.message).toContain("size limit")
  })
})

test("the default of 16 MiB holds to the byte", async () => {
  const { url } = await listenOnAll(demo)
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ListTasks" })
  const statusAt = async (bytes) => {
    const headers = { "content-type": "application/json" }
    return (await fetch(url, { method: "POST", headers, body: body.padEnd(bytes) })).status
  }
  expect([await statusAt(16 * 2 ** 20), await statusAt(16 * 2 ** 20 + 1)]).toEqual([200, 413])
})
