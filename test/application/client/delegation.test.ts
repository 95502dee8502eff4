import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it, vi } from "vitest"
import { relayTo } from "../../../examples/delegation.ts"
import { Client, foldFrames, textOf, userMessage } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { cancelDelegated } from "../../../src/index.ts"
import * as Sqlite from "../../../src/sqlite.ts"
import { listen, startEngine } from "../../support/engine.ts"
import { scratch, serve, sqliteStore } from "../../support/process.ts"
import { clientOf } from "./support.ts"

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 })

/** The demo agent, which keeps its turns. On "hold" it writes, waits to be released and writes again. */
const startChild = async (agent = {}, options = {}) => {
  const turns = []
  const { promise, resolve } = Promise.withResolvers()
  const run = Effect.fnUntraced(function* (turn) {
    turns.push(turn)
    if (turn.text !== "hold") return yield* demo.run(turn)
    yield* turn.append("answer", "before ")
    yield* Effect.promise(() => promise)
    yield* turn.append("answer", "after")
  })
  const child = await listen({ ...demo, ...agent, run }, options)
  const state = async () => (await child.run(child.engine.get({ id: turns[0].taskId }))).status.state
  return { ...child, turns, release: resolve, state }
}

const parentOf = (
  url,
  options,
  rest = (turn, child) => Effect.flatMap(child.result, (done) => turn.complete(textOf(done)))
) => ({
  name: "Parent",
  description: "Delegates",
  onCrash: "resume",
  run: Effect.fnUntraced(function* (turn) {
    yield* rest(turn, yield* turn.delegate("work", yield* Client.make(url, options), turn.text))
  })
})

const begin = async ({ engine, run }, text) =>
  (await run(engine.send({ message: userMessage(text), configuration: { returnImmediately: true } }))).task.id

it("keeps one trace along three agents, and runs the last once though the middle one is killed", async () => {
  const last = await startChild()
  const store = sqliteStore()
  const startMiddle = (...more) =>
    serve(["examples/delegation.ts", "--store", store, "--lease", "500ms", ...more], {
      env: { SPECIALIST_URL: last.url }
    })
  const middle = await startMiddle()
  const client = await clientOf((await listen(relayTo(middle.url))).url)

  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736"
  const serviceParameters = { traceparent: `00-${traceId}-00f067aa0ba902b7-01`, tracestate: "vendor=1" }
  const events = []
  let killed = false
  for await (const event of client.stream("hold", { serviceParameters })) {
    events.push(event)
    if (killed || !event.artifactUpdate) continue
    killed = true
    await middle.stop("SIGKILL")
    last.release()
    await startMiddle("--port", new URL(middle.url).port)
  }

  const task = foldFrames(events)
  expect([killed, task.status.state, textOf(task)]).toEqual([true, "TASK_STATE_COMPLETED", "before after"])
  expect(last.turns.map(({ trace }) => trace)).toEqual([
    { traceparent: expect.stringContaining(traceId), tracestate: "vendor=1" }
  ])
})

it("passes on the chosen extensions and headers, and no others", async () => {
  const extensions = [{ uri: "urn:budget" }, { uri: "urn:private" }]
  const kept = { keepServiceParameters: ["x-team", "x-secret"] }
  const child = await startChild({ extensions }, kept)
  const propagate = { extensions: ["urn:budget"], headers: ["X-Team"] }
  const { url } = await listen({ ...parentOf(child.url, { propagate }), extensions }, kept)
  const client = await clientOf(url, {
    extensions: ["urn:budget", "urn:private"],
    headers: { "x-team": "a", "x-secret": "b" }
  })
  const metadata = { "urn:budget": { cents: 5 }, "urn:private": 1 }
  await client.send({ message: userMessage("hi", { metadata }), metadata })

  const [turn] = child.turns
  expect([turn.extensions, turn.metadata, turn.serviceParameters]).toEqual([
    ["urn:budget"],
    { "urn:budget": { cents: 5 } },
    { "x-team": "a" }
  ])
  expect(turn.message.metadata).toMatchObject({ "urn:budget": { cents: 5 } })
  expect(turn.message.metadata).not.toHaveProperty("urn:private")
})

it("gives each turn and key a child of its own", async () => {
  const child = await startChild()
  const { engine, run } = await startEngine(parentOf(child.url, {}, (turn) => turn.ask("More?")))
  const { task } = await run(engine.send({ message: userMessage("same", { messageId: "1" }) }))
  await run(engine.send({ message: userMessage("other", { messageId: "1", taskId: task.id }) }))
  await eventually(() => expect(new Set(child.turns.map(({ taskId }) => taskId)).size).toBe(2))
})

it("gives a child's result to several readers at once, also where the child comes to need a sign-in", async () => {
  const watched = Promise.withResolvers()
  const child = await listen({
    ...demo,
    run: (turn) =>
      Effect.andThen(
        Effect.promise(() => watched.promise),
        turn.askForAuth("Sign in")
      )
  })
  const interceptors = [{ after: ({ operation }) => operation === "SubscribeToTask" && watched.resolve() }]
  const both = (turn, { result }) =>
    Effect.flatMap(Effect.all([result, result], { concurrency: 2 }), (all) =>
      turn.complete(all.map(textOf).join())
    )
  const { engine, run } = await startEngine(parentOf(child.url, { interceptors }, both))
  expect(textOf(await run(engine.send("go")))).toBe("Sign in,Sign in")
})

it("cancels the child with the parent, even while the send is still unanswered", async () => {
  const child = await startChild()
  const answered = Promise.withResolvers()
  const interceptors = [{ after: ({ operation }) => operation === "SendMessage" && answered.promise }]
  const parent = await startEngine(parentOf(child.url, { interceptors }))
  const id = await begin(parent, "hold")
  await eventually(() => expect(child.turns).toHaveLength(1))
  await parent.run(parent.engine.cancel({ id }))
  answered.resolve()
  await eventually(async () => expect(await child.state()).toBe("TASK_STATE_CANCELED"))
})

it("cancels the child of a parent that is parked", async () => {
  const child = await startChild()
  const onCancel = (canceled) =>
    Effect.scoped(Effect.flatMap(Client.make(child.url), (client) => cancelDelegated(canceled, client)))
  const { engine, run } = await startEngine({
    ...parentOf(child.url, {}, (turn) => turn.ask("Wait?")),
    onCancel
  })
  const { task } = await run(engine.send("hold"))
  await eventually(async () => expect(await child.state()).toBe("TASK_STATE_WORKING"))
  await run(engine.cancel({ id: task.id }))
  await eventually(async () => expect(await child.state()).toBe("TASK_STATE_CANCELED"))
})

/** Stops the parent's node once the child has started, and gives the task as the next node ends it. */
const handOver = async (first, second) => {
  const child = await startChild()
  const store = () => Sqlite.layer({ filename })
  const filename = join(scratch(), "ledger.db")
  const before = await startEngine(parentOf(child.url, first), { store: store() })
  const id = await begin(before, "hold")
  await eventually(() => expect(child.turns).toHaveLength(1))
  await before.runtime.dispose()
  child.release()
  const { engine, run } = await startEngine(parentOf(child.url, second), { store: store() })
  const task = await eventually(async () => {
    const found = await run(engine.get({ id }))
    expect(found.status.state).toMatch(/COMPLETED|FAILED/)
    return found
  })
  expect([child.turns.length, await eventually(child.state)]).toEqual([
    1,
    expect.not.stringContaining("CANCELED")
  ])
  return task
}

const unanswered = { interceptors: [{ after: () => Effect.never }] }

it.each([
  ["after the child's id is recorded", {}, {}],
  ["before the send is answered", unanswered, {}],
  ["before an agent without idempotency answers", { ...unanswered, idempotent: false }, { idempotent: false }]
])("reattaches to the same child after a hand-over %s", async (_, first, second) => {
  expect(textOf(await handOver(first, second))).toBe("before after")
})

it("fails rather than send again to an agent that neither takes keys nor lists tasks", async () => {
  const options = { idempotent: false, version: "0.3" }
  expect((await handOver({ ...options, ...unanswered }, options)).status.state).toBe("TASK_STATE_FAILED")
})
