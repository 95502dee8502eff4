import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, it, onTestFinished } from "vitest"
import demo from "../../../../src/cli/serve/demo.ts"
import { Client, connect, InternalError, textOf, userMessage } from "../../../../src/client.ts"
import { agent } from "../../../../src/promise.ts"
import { checkAgent, runAgent } from "../../../../src/testing.ts"
import { startOfTime } from "../../../../src/testing/agent/time.ts"
import { listen, startEngine } from "../../../support/engine.ts"
import { startOfficial, startOfficialV03 } from "../../client/official.ts"
import { cardFor, task as taskIn } from "../../client/support.ts"
import { begin, comesTo, countOf, ended, logOf, parentOf, sharedStore, startChild, until } from "./support.ts"

const pushing = { push: { allowPrivate: true } }
const outcomesOf = (log) => log.flatMap(({ type, outcome }) => (type === "WaitEnded" ? outcome : []))

it("waits for a quick child in memory, with two calls and no webhook", async () => {
  const child = await startChild({}, pushing)
  const calls = []
  const interceptors = [{ before: ({ operation }) => void calls.push(operation) }]
  const parent = await listen(parentOf(child.url, { interceptors }))
  const { task } = await parent.run(parent.engine.send("sleep 100"))
  expect(calls).toEqual(["SendMessage", "SubscribeToTask"])
  expect(countOf(await logOf(parent, task.id), "WaitStarted")).toBe(0)
})

it("is woken by one push, however much the child says and however large", async () => {
  const released = Effect.fnUntraced(function* (turn) {
    for (let index = 0; index < 100; index++)
      yield* Effect.andThen(turn.status(`${index}`), turn.append("answer", "."))
    yield* turn.artifact("large", "x".repeat(300_000))
  })
  const child = await startChild({ released }, pushing)
  const parent = await listen(parentOf(child.url))
  const id = await begin(parent, "hold")
  await comesTo(parent, id, "Suspended")
  child.release()
  expect(textOf(await ended(parent, id))).toContain(`before ${".".repeat(100)}`)
  const log = await logOf(parent, id)
  expect(outcomesOf(log)).toEqual(["signaled"])
  const signals = log.filter(({ type }) => type === "SignalReceived")
  expect([signals.length <= 2, signals.some(({ value }) => value !== undefined)]).toEqual([true, false])
})

it("checks a push, keeps one of its repeats, and then polls", async () => {
  const child = await startChild()
  const webhook = Promise.withResolvers()
  const before = ({ operation, request }) =>
    operation === "CreateTaskPushNotificationConfig"
      ? (webhook.resolve(request.url), { answer: request })
      : undefined
  const parent = await listen(parentOf(child.url, { interceptors: [{ before }] }))
  const id = await begin(parent, "hold")
  const body = JSON.stringify({ task: taskIn("COMPLETED", "forged") })
  const post = async (url) =>
    (await fetch(url, { method: "POST", body, headers: { "content-type": "application/json" } })).status
  const url = await webhook.promise
  const statuses = await Promise.all([`${url}x`, ...Array(20).fill(url)].map(post))
  expect(statuses).toEqual([404, ...Array(20).fill(200)])
  await until(async () => countOf(await logOf(parent, id), "WaitStarted") > 1)
  child.release()
  expect(textOf(await ended(parent, id))).toBe("before after")
  const log = await logOf(parent, id)
  expect([countOf(log, "SignalReceived"), outcomesOf(log).slice(0, 2)]).toEqual([1, ["signaled", "elapsed"]])
})

it("is woken by the pushes of the official SDKs, and joins two children", async () => {
  const peers = await Promise.all([startOfficial({ pushes: true }), startOfficialV03({ pushes: true })])
  for (const { stop } of peers) onTestFinished(stop)
  const run = async (turn) => {
    const ask = async ({ url }, index) =>
      (await turn.delegate(`peer-${index}`, await connect(url), turn.text)).result()
    return (await Promise.all(peers.map(ask))).map(textOf).join()
  }
  const parent = await listen(agent({ ...parentOf(), run }))
  const id = await begin(parent, "chunks 1 2000")
  expect(textOf(await ended(parent, id))).toBe("chunk-0 ,chunk-0 ")
  const log = await logOf(parent, id)
  expect([countOf(log, "Suspended") > 0, outcomesOf(log)]).toEqual([true, ["signaled", "signaled"]])
})

it("polls a child that refuses the webhook, and sits out its absence though its card is stale", async () => {
  const store = await sharedStore()
  const child = await startChild({}, { store })
  const cardCache = new Map()
  const parent = await listen(parentOf(child.url, { cardCache, retry: { delay: 1 } }))
  const id = await begin(parent, "hold")
  await comesTo(parent, id, "Suspended")
  await child.runtime.dispose()
  for (const [url, card] of cardCache) cardCache.set(url, { ...card, freshUntil: 0 })
  await until(async () => (await logOf(parent, id)).some(({ value }) => value?.unreachable))
  const again = await startChild({}, { store }, { port: Number(new URL(child.url).port) })
  again.release()
  expect(textOf(await ended(parent, id))).toBe("before after")
})

it("keeps the winner of a race with a deadline, though each run fetches the card anew", async () => {
  const child = await startChild()
  const run = async (turn) => {
    const delegated = async () =>
      (await turn.delegate("work", await connect(child.url, { cardCache: new Map() }), "quick")).result()
    const winner = await Promise.race([delegated().then(textOf), turn.waitFor("late")])
    await turn.status(`${winner} won`)
    await turn.waitFor("finish")
    return winner
  }
  const parent = await startEngine(agent({ ...parentOf(), run }))
  const id = await begin(parent, "go")
  await comesTo(parent, id, "Suspended")
  for (const name of ["late", "finish"]) await parent.run(parent.engine.signal(id, name, "the deadline"))
  const { artifacts, history } = await ended(parent, id)
  expect([textOf(artifacts[0]), history.map(textOf)]).toEqual(["quick", ["go", "quick won"]])
})

it("goes on waiting for a result that has lost a race", async () => {
  const child = await startChild()
  const rest = Effect.fnUntraced(function* (turn, { result }) {
    yield* Effect.raceFirst(result, turn.waitFor("nudge"))
    yield* turn.status("Still at it")
    yield* turn.complete(textOf(yield* result))
  })
  const parent = await startEngine(parentOf(child.url, {}, rest))
  const id = await begin(parent, "hold")
  await comesTo(parent, id, "Suspended")
  await parent.run(parent.engine.signal(id, "nudge"))
  await until(async () => outcomesOf(await logOf(parent, id)).includes("withdrawn"))
  child.release()
  expect((await ended(parent, id)).history.map(textOf)).toEqual(["hold", "Still at it"])
})

const relays = {
  Effect: (url) =>
    parentOf(url, {}, (turn, { events }) => {
      const relay = Stream.runForEach(events, ({ artifactUpdate }) =>
        artifactUpdate ? Effect.delay(turn.append("answer", artifactUpdate.artifact.parts), 5) : Effect.void
      )
      const finish = Effect.andThen(turn.waitFor("finish"), turn.append("answer", "!"))
      return Effect.all([relay, finish], { concurrency: 2 })
    }),
  async: (url) =>
    agent({
      ...parentOf(),
      async run(turn) {
        const { events } = await turn.delegate("work", await connect(url), turn.text)
        const relay = async () => {
          for await (const { artifactUpdate } of events)
            if (artifactUpdate) await turn.append("answer", artifactUpdate.artifact.parts)
        }
        await Promise.all([relay(), turn.waitFor("finish").then(() => turn.append("answer", "!"))])
      }
    })
}

it.each(Object.keys(relays))(
  "an %s agent stays in memory to relay events, and shows none twice, even with the child gone",
  async (kind) => {
    const child = await startChild()
    const parent = await startEngine(relays[kind](child.url))
    const id = await begin(parent, "hold")
    await until(async () => countOf(await logOf(parent, id), "ArtifactUpdated") > 0)
    child.release()
    const before = await comesTo(parent, id, "Suspended")
    expect([countOf(before, "Suspended"), countOf(before, "ArtifactUpdated")]).toEqual([1, 2])
    await child.runtime.dispose()
    await parent.run(parent.engine.signal(id, "finish"))
    expect(textOf(await ended(parent, id))).toBe("before after!")
  }
)

it.each([
  ["that are suspended", "resume", (_, { result }) => result],
  ["that do not resume", "fail", (_, { result }) => result],
  ["that read events", "resume", (_, { events }) => Stream.runDrain(events)],
  ["inside a step", "resume", (turn, { result }) => turn.step("wait", result)]
])("finishes four parents %s, and their children, in four places", async (_, onCrash, rest) => {
  const allRunning = Promise.withResolvers()
  let parents = 0
  const run = Effect.fnUntraced(function* (turn) {
    if (turn.text === "child") return yield* demo.run(turn)
    if (++parents === 4) allRunning.resolve()
    yield* Effect.promise(() => allRunning.promise)
    yield* rest(turn, yield* turn.delegate("work", yield* Client.make(node.url), "child"))
  })
  const node = await listen({ ...demo, onCrash, run }, { limits: { runningTurns: 4 } })
  const sent = await Promise.all([1, 2, 3, 4].map(() => node.run(node.engine.send("parent"))))
  expect(sent.map(({ task }) => task.status.state)).toEqual(Array(4).fill("TASK_STATE_COMPLETED"))
})

it.each([
  ["ours", () => startChild()],
  [
    "the official SDK's",
    async () => {
      const peer = await startOfficial()
      onTestFinished(peer.stop)
      return peer
    }
  ]
])("answers the question of a child that is %s", async (_, start) => {
  const { url } = await start()
  const rest = Effect.fnUntraced(function* (turn, { taskId, result }) {
    const question = textOf(yield* result)
    const message = userMessage(textOf(yield* turn.question("pass on", question)), { taskId })
    const answered = yield* turn.delegate("answer", yield* Client.make(url), { message })
    yield* turn.complete(textOf(yield* answered.result))
  })
  const { engine, run } = await startEngine(parentOf(url, {}, rest))
  const { task } = await run(engine.send("ask"))
  expect(textOf(task)).toBe("What should I do?")
  expect(textOf(await run(engine.send({ message: userMessage("this", { taskId: task.id }) })))).toBe("this")
})

it("passes the agent kit, crashed after every commit", async () => {
  const child = await startChild()
  const report = await Effect.runPromise(
    checkAgent(parentOf(child.url), { messages: ["sleep 20"], realTime: "20 seconds" })
  )
  expect(report.passed, report.summary).toBe(true)
  expect(report.verdicts.find(({ check }) => check === "resumes").outcome).toBe("passed")
})

it("stops the agent kit's clock while a real child works", async () => {
  const child = await startChild()
  const rest = (turn, { result }) =>
    Effect.raceFirst(result, Effect.andThen(turn.sleep("deadline", "1 second"), turn.fail("Late")))
  const options = { messages: ["sleep 100"], realTime: "20 seconds" }
  const { task } = await Effect.runPromise(runAgent(parentOf(child.url, {}, rest), options))
  expect(task.status.state).toBe("TASK_STATE_COMPLETED")
})

it("polls some hundred times for a child that takes three days and fails every fifth call", async () => {
  const days = 3 * 86_400_000
  const polls = []
  const get = Effect.clockWith((clock) =>
    polls.push(clock.currentTimeMillisUnsafe() - startOfTime) % 5 === 0
      ? Effect.fail(new InternalError({ message: "Being deployed" }))
      : Effect.succeed(taskIn(polls.at(-1) < days ? "WORKING" : "COMPLETED"))
  )
  const transport = {
    unary: (operation) => (operation === "GetTask" ? get : Effect.succeed({ task: taskIn("WORKING") })),
    stream: () => Stream.never
  }
  const bindings = [{ protocolBinding: "SLOW", versions: ["1.0"], open: () => Effect.succeed(transport) }]
  const parent = parentOf(cardFor("slow:", { binding: "SLOW" }), { bindings })
  const { task } = await Effect.runPromise(runAgent(parent, { messages: ["go"], realTime: 0 }))
  expect(task.status.state).toBe("TASK_STATE_COMPLETED")
  expect(polls.length).toBeLessThan(120)
  expect(polls.at(-1) - days).toBeLessThanOrEqual(2 * 3_600_000)
})
