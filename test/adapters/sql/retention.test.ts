import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Leases, purge, Retention, TaskStore, Wakeups } from "../../../src/index.ts"
import { ConsumerStore } from "../../../src/ports/store/consumer-store.ts"
import { PushStore } from "../../../src/ports/store/push-store.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { describeStores, freshStore, query, storeKinds } from "../../support/databases.ts"
import { engineLayer, startEngine } from "../../support/engine.ts"
import { run as runCommand, sqliteStore } from "../../support/process.ts"
import { eventually, open, refusalOf } from "./support.ts"

const daysAgo = (days) => Date.now() - days * 86_400_000
const ended = (days, state = "TASK_STATE_COMPLETED") => ({ state, statusAt: daysAgo(days) })
const usedAgo = (days, { key, ...append }) => ({ ...append, key: { ...key, createdAt: daysAgo(days) } })
const month = { tasks: "30 days" }

describeStores(storeKinds, (kind) => {
  const start = async () => {
    const url = await freshStore(kind)
    const opened = await open(url)
    const remaining = async (names) => {
      const versions = await opened.run(opened.store.versions(names.map(opened.id)))
      return names.filter((name) => versions.has(opened.id(name)))
    }
    return { ...opened, url, remaining }
  }

  test("old terminal tasks go whole and all others stay, as a dry run foretells", async () => {
    const { run, given, next, log, remaining, url, id } = await start()
    const old = ["COMPLETED", "FAILED", "CANCELED", "REJECTED"]
    const kept = ["WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED"]
    for (const name of [...old, ...kept]) {
      const last = next(name, 2, ended(31, `TASK_STATE_${name}`))
      await run(given(next(name, 0), { ...last, snapshot: { version: 4, body: "{}" } }))
    }
    await run(given(next("recent", 0, ended(29))))
    const all = [...old, ...kept, "recent"]
    expect(await run(purge(month, { dryRun: true }))).toEqual({ tasks: 4, held: 0, keys: 0 })
    expect(await remaining(all)).toEqual(all)
    expect(await run(purge(month))).toEqual({ tasks: 4, held: 0, keys: 0 })
    expect(await remaining(all)).toEqual([...kept, "recent"])
    expect(await run(log("FAILED"))).toEqual([])
    if (kind !== "memory")
      expect(await query(url, `SELECT 1 FROM a2a_snapshots WHERE task_id = '${id("FAILED")}'`)).toEqual([])
  })

  test("a key goes later than its task, and never before it", async () => {
    const { run, store, given, next, keyed, scope } = await start()
    const elsewhere = { ...scope, owner: "other" }
    await run(
      given(
        usedAgo(38, keyed(next("old", 0, ended(38)), "old")),
        usedAgo(36, keyed(next("newer", 0, ended(36)), "newer")),
        usedAgo(90, keyed(next("parked", 0, { scope: elsewhere }), "old"))
      )
    )
    expect(await run(purge(month, { dryRun: true }))).toEqual({ tasks: 2, held: 0, keys: 1 })
    expect(await run(purge(month))).toEqual({ tasks: 2, held: 0, keys: 1 })
    expect(await run(store.findKey(scope, "old"))).toBeUndefined()
    expect(await run(store.findKey(scope, "newer"))).toBeDefined()
    expect(await run(store.findKey(elsewhere, "old"))).toBeDefined()
  })

  test("a task stays while a webhook or a consumer waits for it", async () => {
    const { run, given, next, id } = await start()
    const [push, consumers] = [await run(PushStore), await run(ConsumerStore)]
    const cursor = { generation: 0, version: 0 }
    const webhook = {
      id: "hook",
      url: "https://hooks.test/",
      credentials: null,
      protocolVersion: "1.0",
      cursor
    }
    await run(given({ ...next("task", 0, ended(31)), push: { ...webhook, taskId: id("task") } }))
    expect(await run(purge(month))).toMatchObject({ tasks: 0, held: 1 })

    await run(push.change([id("task")], (hooks) => hooks.map((hook) => ({ ...hook, dueAt: null }))))
    await run(consumers.hold("billing", "node", 60_000))
    expect(await run(purge(month))).toMatchObject({ tasks: 0, held: 1 })

    await run(consumers.advance("billing", "node", [{ taskId: id("task"), version: 2, finished: true }]))
    expect(await run(purge(month))).toMatchObject({ tasks: 1, held: 0 })
    expect(await run(push.webhooksOf(id("task")))).toEqual([])
  })

  test("a key stays with a task that was held when the purge passed it", async () => {
    const { run, store, given, next, keyed, scope } = await start()
    const consumers = await run(ConsumerStore)
    await run(given(usedAgo(90, keyed(next("task", 0, ended(90)), "key"))))
    await run(consumers.hold("billing", "node", 60_000))
    const sweep = (await run(Retention)).purge({
      tasksEndedBefore: daysAgo(1),
      keysCreatedBefore: daysAgo(1)
    })
    await run(Stream.runForEach(sweep, ({ held }) => (held > 0 ? consumers.remove("billing") : Effect.void)))
    expect(await run(store.findKey(scope, "key"))).toBeDefined()
  })

  test("batches are bounded, pass over other agents' tasks and may race", async () => {
    const { run, store, next, keyed, scope } = await start()
    const appends = Array.from({ length: 1_200 }, (_, index) => {
      const row = { ...ended(0), statusAt: 5, scope: index < 600 ? { ...scope, agent: "other" } : scope }
      return usedAgo(1, keyed(next(String(index).padStart(4, "0"), 0, row), `key-${index}`))
    })
    await run(store.append(appends))
    const sweep = { tasksEndedBefore: 6, keysCreatedBefore: Date.now(), agents: [scope.agent] }
    const sweeping = Stream.runCollect((await run(Retention)).purge(sweep))
    const batches = (await Promise.all([run(sweeping), run(sweeping)])).flat()
    expect(batches.reduce((sum, { tasks }) => sum + tasks, 0)).toBe(600)
    expect(Math.max(...batches.map(({ tasks, keys }) => tasks + keys))).toBeLessThanOrEqual(500)
    expect(await run(purge({ tasks: 0, keys: 0 }))).toEqual({ tasks: 600, held: 0, keys: 600 })
  })
})

test("a node's policy purges its tasks, and a repeated send does not run one again", async () => {
  const store = storeFromUrl(sqliteStore())
  const { engine, run } = await startEngine(demo, { store, retention: { tasks: 0 } })
  const send = engine.send("hello", { serviceParameters: { "idempotency-key": "0123456789abcdef" } })
  const { task } = await run(send)
  await eventually(async () => expect((await run(engine.list())).totalSize).toBe(0))
  expect((await run(Effect.flip(engine.get({ id: task.id }))))._tag).toBe("TaskNotFound")
  expect((await run(Effect.flip(send)))._tag).toBe("TaskNotFound")
})

test("long logs are purged fewer at a time", async () => {
  const { run, store, next } = await open(sqliteStore())
  await run(store.append(["a", "b", "c"].map((name) => next(name, 0, { ...ended(1), version: 15_000 }))))
  const sweep = (await run(Retention)).purge({ tasksEndedBefore: Date.now(), keysCreatedBefore: 0 })
  expect((await run(Stream.runCollect(sweep))).map(({ tasks }) => tasks).filter(Boolean)).toEqual([2, 1])
})

test("a policy that cannot be kept stops the engine from starting", async () => {
  const { runtime } = await open("memory")
  const bare = Layer.mergeAll(
    ...[TaskStore, Leases, Wakeups].map((port) => Layer.succeed(port, runtime.runSync(port)))
  )
  for (const [options, cause] of [
    [{ retention: { tasks: "2 days", keys: "1 day" } }, "at least as long"],
    [{ retention: { keys: "1 day" } }, "how long tasks are kept"],
    [{ retention: month, store: bare }, "Retention port"]
  ]) {
    expect(await refusalOf(engineLayer(demo, options))).toContain(cause)
  }
})

test("the purge command says what it would remove, and then removes it", async () => {
  const url = sqliteStore()
  const { run, given, next, keyed } = await open(url)
  await run(given(usedAgo(40, keyed(next("old", 0, ended(40)), "key")), next("new", 0, ended(1))))
  const purging = (...flags) => runCommand(["purge", "--store", url, "--older-than", "30d", ...flags])
  expect(await purging("--dry-run")).toMatchObject({
    code: 0,
    stdout: "Would remove 1 task and 1 idempotency key.\n"
  })
  expect(JSON.parse((await purging("--json")).stdout)).toEqual({ tasks: 1, held: 0, keys: 1, dryRun: false })
  expect(await query(url, "SELECT id FROM a2a_tasks")).toHaveLength(1)
})
