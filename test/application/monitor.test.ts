import { Context, Effect, Layer, Logger, Metric } from "effect"
import { expect, test } from "vitest"
import demo from "../../src/cli/serve/demo.ts"
import { Agent, Engine, Leases, StoreError, TaskStore } from "../../src/index.ts"
import * as Telemetry from "../../src/telemetry.ts"
import { eventually } from "../adapters/sql/support.ts"
import { engineLayer, runtimeOf } from "../support/engine.ts"
import { begin, sharedStore, stateOf } from "./worker/support.ts"

/** An engine with metrics and a log of its own. `change` replaces members of its store's ports. */
const watched = async (agent, { store, change = (context) => context, ...options } = {}) => {
  const logs = []
  const logger = Logger.map(Logger.formatStructured, (entry) => logs.push(entry))
  const ports = Layer.flatMap(store ?? (await sharedStore()), (context) =>
    Layer.succeedContext(change(context))
  )
  const runtime = runtimeOf(
    engineLayer(agent, { store: ports, logger, ...options }).pipe(
      Layer.provideMerge(Telemetry.layer),
      Layer.provide(Layer.succeed(Metric.MetricRegistry, new Map()))
    )
  )
  const [engine, { prometheus }] = await runtime.runPromise(Effect.all([Engine, Telemetry.Metrics]))
  /** A metric's values, by those of its labels. */
  const metric = async (name) => {
    const lines = (await Effect.runPromise(prometheus)).matchAll(
      new RegExp(`^a2a_${name}(\\{.*\\})? (\\S+)$`, "gm")
    )
    const labelsOf = (text = "") => Array.from(text.matchAll(/"(.*?)"/g), ([, value]) => value).join(" ")
    return Object.fromEntries(Array.from(lines, ([, labels, value]) => [labelsOf(labels), Number(value)]))
  }
  return {
    engine,
    runtime,
    run: runtime.runPromise,
    metric,
    reads: (name, value) => eventually(async () => expect(await metric(name)).toEqual({ "": value })),
    /** The task that each line with these words is about. */
    logged: (words) =>
      logs.filter(({ message }) => String(message).includes(words)).map((line) => line.annotations.taskId)
  }
}

const changing = (port, members) => (context) => {
  const service = Context.get(context, port)
  return Context.add(context, port, { ...service, ...members(service) })
}

const reaches = ({ engine, run }, id, state) =>
  eventually(async () => expect(stateOf(await run(engine.get({ id })))).toBe(state))

const isSuspended = (node, agent = "Demo") =>
  eventually(async () =>
    expect(await node.metric("turns_total")).toMatchObject({ [`${agent} suspended`]: 1 })
  )

test("counts each task and each run once, by how it ended, on the node that ended it", async () => {
  const store = await sharedStore()
  const node = await watched(demo, { store })
  const { engine, run } = node
  const [, failed, thrown] = await run(
    Effect.forEach(["hello", "fail", "throw", "ask"], (text) => engine.send(text))
  )
  await run(engine.cancel({ id: await begin(node, "sleep 600000") }))
  const waiting = await begin(node, "wait go")
  await isSuspended(node)
  const other = await watched(demo, { store, role: "api" })
  await other.run(other.engine.signal(waiting, "go"))
  await reaches(other, waiting, "COMPLETED")
  await begin(node, "sleep 600000")
  await run(engine.shutdown)

  expect(await node.metric("tasks_total")).toEqual({
    "Demo completed none": 2,
    "Demo failed transient": 1,
    "Demo failed internal": 1,
    "Demo canceled none": 1
  })
  expect(await node.metric("turns_total")).toEqual({
    "Demo completed": 2,
    "Demo failed": 2,
    "Demo canceled": 1,
    "Demo input_required": 1,
    "Demo suspended": 1,
    "Demo handed_over": 1
  })
  expect([await other.metric("tasks_total"), await other.metric("turns_total")]).toEqual([{}, {}])
  expect(node.logged("failed")).toEqual([failed.task.id, thrown.task.id])
  for (const fault of ["takeovers", "failed_writes", "late_timers", "abandoned_clean_ups"])
    await node.reads(`${fault}_total`, 0)
})

test.each([
  ["resume", "Demo crashed"],
  ["fail", "Demo failed"]
])("tells of a takeover and of the lost lease, where onCrash is %s", async (onCrash, outcome) => {
  const [store, agent] = [await sharedStore(), Agent.make({ ...demo, onCrash })]
  let isCutOff = false
  const change = changing(Leases, ({ renew }) => ({
    renew: (...lease) =>
      isCutOff ? Effect.fail(new StoreError({ kind: "unavailable", message: "cut off" })) : renew(...lease)
  }))
  const owner = await watched(agent, { store, change, lease: 300 })
  const id = await begin(owner, "sleep 600000")
  isCutOff = true
  const other = await watched(agent, { store, lease: 300 })
  await other.reads("takeovers_total", 1)
  expect(other.logged("whose lease has run out")).toEqual([id])
  expect(await other.metric("turns_total")).toEqual({ [outcome]: 1 })
  isCutOff = false
  await eventually(async () => expect((await owner.metric("lost_leases_total"))[""]).toBeGreaterThan(0))
  expect(owner.logged("lost its lease")).toHaveLength(1)
})

test("tells of a blocked event loop, and of the timer that it made late", async () => {
  const block = Effect.sync(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2_100))
  const run = (turn) => Effect.all([turn.sleep("nap", 50), turn.step("block", block)], { concurrency: 2 })
  const node = await watched(Agent.make({ ...demo, run }))
  const id = await begin(node)
  await node.reads("event_loop_blocks_total", 1)
  await node.reads("late_timers_total", 1)
  expect(node.logged("The event loop was blocked")).toHaveLength(1)
  expect(node.logged("A timer fired")).toEqual([id])
})

test("takes no sleep until a time that has passed for a late timer", async () => {
  const node = await watched(Agent.make({ ...demo, run: (turn) => turn.sleep("due", new Date(0)) }))
  await node.run(node.engine.send("go"))
  expect(node.logged("A timer fired")).toEqual([])
})

test("tells of each run of a turn that leaves out a recorded step", async () => {
  let runs = 0
  const run = Effect.fnUntraced(function* (turn) {
    yield* turn.step(turn.text === "stray" ? `pay ${++runs}` : "pay", Effect.void)
    for (const _ of [1, 2]) yield* turn.waitFor("go")
  })
  const node = await watched(Agent.make({ ...demo, run }))
  const ids = [await begin(node, "stray"), await begin(node, "stay")]
  for (const suspended of [2, 4]) {
    await eventually(async () =>
      expect(await node.metric("turns_total")).toEqual({ "Demo suspended": suspended })
    )
    for (const id of ids) await node.run(node.engine.signal(id, "go"))
  }
  for (const id of ids) await reaches(node, id, "COMPLETED")
  expect(node.logged("did not come to")).toEqual([ids[0], ids[0]])
  expect(node.logged('did not come to the recorded step "pay 1"')).toHaveLength(2)
})

test("counts every failed write, and logs a burst of them once", async () => {
  const append = () => Effect.fail(new StoreError({ kind: "rejected", message: "no such commit" }))
  const node = await watched(demo, { change: changing(TaskStore, () => ({ append })) })
  for (const text of ["a", "b", "c"]) await node.run(Effect.flip(node.engine.send(text)))
  await node.reads("failed_writes_total", 3)
  expect(node.logged("A write to the task store failed: no such commit")).toHaveLength(1)
  // The store passes its probe, so it was the commits that were at fault.
  expect(node.logged("refuses writes")).toEqual([])
})

test("tells of a stranded turn long before it fails, even with no worker left", async () => {
  const store = await sharedStore()
  const first = Agent.make({ ...demo, resumeVersion: "1" })
  const old = await watched(first, { store })
  const id = await begin(old, "sleep 600000")
  await old.runtime.dispose()

  const api = await watched(first, { store, role: "api", lease: 150 })
  await api.reads("stranded_turns", 1)
  await reaches(api, id, "WORKING")
  await watched(first, { store })
  await api.reads("stranded_turns", 0)
  expect(api.logged("is stranded")).toEqual([id])
})

test("tells of a clean-up that gave up", async () => {
  const node = await watched(Agent.make({ ...demo, onCancel: () => Effect.die("No way back") }))
  const id = await begin(node, "sleep 600000")
  await node.run(node.engine.cancel({ id }))
  await node.reads("abandoned_clean_ups_total", 1)
  expect(node.logged('leaves to an operator: ["onCancel"]')).toEqual([id])
  expect(await node.metric("tasks_total")).toEqual({ "Demo canceled none": 1 })
  expect(await node.metric("turns_total")).toEqual({ "Demo canceled": 1 })
})
