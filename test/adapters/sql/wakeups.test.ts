import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Wakeups } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { describeStores, freshStore, query, serverKinds } from "../../support/databases.ts"
import { startEngine } from "../../support/engine.ts"
import { message } from "../../support/rpc.ts"
import { eventually, open, startRelay } from "./support.ts"

const listener = async (url) => {
  const { run, runtime } = await open(url)
  const { announce, hints } = await run(Wakeups)
  const heard = []
  runtime.runFork(Stream.runForEach(hints, (hint) => Effect.sync(() => heard.push(hint))))
  await eventually(() => expect(heard).toEqual(["missed"]))
  heard.pop()
  return { announce, heard }
}

const started = ({ engine, run }, text) =>
  run(engine.send({ message: message(text), configuration: { returnImmediately: true } }))

describeStores(["postgres"], (kind) => {
  test("hints reach other nodes, however many there are, and not their sender", async () => {
    const url = await freshStore(kind)
    const [one, other] = [await listener(url), await listener(url)]
    const hints = Array.from({ length: 2_000 }, (_, index) => ({
      taskId: `task ${index}\n😀`,
      version: index,
      waiting: index % 2 === 0
    }))
    hints.forEach(one.announce)
    await eventually(() => expect(other.heard).toHaveLength(hints.length))
    expect(other.heard).toEqual(hints)
    other.announce(hints[0])
    await eventually(() => expect(one.heard).toEqual([hints[0]]))
  })

  test("a node whose connection was lost listens again, and says that it may have missed something", async () => {
    const url = await freshStore(kind)
    const relay = await startRelay(url)
    const [one, other] = [await listener(url), await listener(relay.url)]
    relay.disconnect()
    await eventually(() => expect(other.heard).toEqual(["missed"]))
    const hint = { taskId: "task", version: 1, waiting: false }
    await query(url, "NOTIFY a2a_commits, 'stray\n1 %'")
    one.announce(hint)
    await eventually(() => expect(other.heard.at(-1)).toEqual(hint))
  })

  test("work, events and cancels cross nodes on hints alone", async () => {
    const url = await freshStore(kind)
    const neverPolling = () =>
      Layer.provideMerge(
        Layer.effect(Wakeups)(Wakeups.useSync((wakeups) => ({ ...wakeups, pollMillis: 1e9 }))),
        storeFromUrl(url)
      )
    const stopped = Promise.withResolvers()
    const agent = { ...demo, onCancel: () => Effect.sync(stopped.resolve) }
    await startEngine(agent, { store: neverPolling(), role: "worker" })
    const api = await startEngine(agent, { store: neverPolling(), role: "api" })
    expect((await api.run(api.engine.send("chunks 3 20"))).task.status.state).toBe("TASK_STATE_COMPLETED")
    const { task } = await started(api, "sleep 600000")
    await eventually(async () =>
      expect(await query(url, "SELECT id FROM a2a_tasks WHERE worker IS NOT NULL")).toEqual([{ id: task.id }])
    )
    await api.run(api.engine.cancel({ id: task.id }))
    await stopped.promise
  })
})

describeStores(serverKinds, (kind) => {
  test("an idle node makes a few queries a second, however many tasks and subscribers wait", async () => {
    const relay = await startRelay(await freshStore(kind))
    const node = await startEngine(demo, { store: storeFromUrl(relay.url) })
    const tasks = await Promise.all(Array.from({ length: 300 }, () => started(node, "sleep 600000")))
    let subscribers = 0
    for (const { task } of tasks) {
      const frames = node.engine.subscribe({ id: task.id })
      node.runtime.runFork(Stream.runDrain(Stream.onFirst(frames, () => Effect.sync(() => subscribers++))))
    }
    await eventually(() => expect(subscribers).toBe(tasks.length))
    // At first each connection also prepares the statements that it meets.
    await eventually(async () => {
      const [before, since] = [relay.requests, performance.now()]
      await node.run(Effect.sleep("1 second"))
      expect(((relay.requests - before) * 1_000) / (performance.now() - since)).toBeLessThan(8)
    })
  })
})
