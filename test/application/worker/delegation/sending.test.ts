import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { relayTo } from "../../../../examples/delegation.ts"
import demo from "../../../../src/cli/serve/demo.ts"
import { foldFrames, textOf, userMessage } from "../../../../src/client.ts"
import * as Sqlite from "../../../../src/sqlite.ts"
import { listen, startEngine } from "../../../support/engine.ts"
import { scratch, serve, sqliteStore } from "../../../support/process.ts"
import { cardFor, clientOf, mock, task as taskIn } from "../../client/support.ts"
import { begin, comesTo, ended, eventually, parentOf, silent, startChild, unanswered } from "./support.ts"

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

it.each([
  ["sends again after a refusal", 429, "TASK_STATE_COMPLETED", 2, "StatusChanged"],
  ["does not after an answer that says nothing", 504, "TASK_STATE_FAILED", 1, "CleanedUp"]
])("to an agent that takes no keys, %s", async (_, status, state, sends, last) => {
  const peer = await mock(({ index, body }, { json, result, error }) => {
    if (index === 0) return json({}, status)
    return body.method === "ListTasks" ? error(-32601, "No") : result({ task: taskIn("COMPLETED") })
  })
  const parent = await startEngine(
    parentOf(cardFor(peer.url), {}, () => Effect.void),
    { logger: silent }
  )
  const id = await begin(parent, "pay")
  expect((await ended(parent, id)).status.state).toBe(state)
  expect((await comesTo(parent, id, last)).at(-1).gaveUp).toEqual(sends === 1 ? ["delegate:work"] : undefined)
  expect(peer.requests.filter(({ body }) => body.method === "SendMessage")).toHaveLength(sends)
})

it("fails with the call's error once the agent has been out of reach for too long", async () => {
  const peer = await mock((_, { json }) => json({}, 503))
  const { run, ...agent } = parentOf(cardFor(peer.url), { idempotent: true })
  const caught = (turn) => Effect.catchTag(run(turn), "Unavailable", () => turn.complete("gave up"))
  const parent = await startEngine({ ...agent, run: caught }, { limits: { unreachableMillis: 400 } })
  expect(textOf(await ended(parent, await begin(parent, "go")))).toBe("gave up")
  expect(peer.requests).toHaveLength(3)
})
