import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as References from "effect/References"
import { expect, onTestFinished, test } from "vitest"
import { consume, ConsumerStore, readLog } from "../../../src/audit.ts"
import { userMessage } from "../../../src/index.ts"
import { eventually } from "../../adapters/sql/support.ts"
import { describeStores, storeKinds } from "../../support/databases.ts"
import { liveStore } from "./support.ts"

/** `seen` has the versions handled, by task. */
const startConsumer = async (
  store,
  { before = () => Effect.void, ports = (all) => all, ...options } = {}
) => {
  const seen = {}
  const handle = (event) => Effect.map(before(event), () => (seen[event.taskId] ??= []).push(event.version))
  const fiber = await store.run(
    consume({ name: "usage", poll: 10, lease: "10 minutes", handle, ...options }).pipe(
      Effect.provideService(ConsumerStore, ports(await store.run(ConsumerStore))),
      Effect.provideService(References.MinimumLogLevel, "Error"),
      Effect.forkDetach
    )
  )
  const stop = () => Effect.runPromise(Fiber.interrupt(fiber))
  onTestFinished(stop)
  return { seen, stop }
}

const logsOf = async (store, ids) =>
  Object.fromEntries(
    await Promise.all(
      ids.map(async (id) => [id, (await store.collect(readLog(id))).map(({ version }) => version)])
    )
  )

const caughtUp = (store) =>
  eventually(async () => {
    const pages = ConsumerStore.use((all) =>
      Effect.all([all.unseen("usage", "", 1000), all.grown("usage", "", 1000)])
    )
    expect((await store.run(pages)).flatMap(({ due }) => due)).toEqual([])
  })

describeStores(storeKinds, (kind) => {
  test("gets every event of old and new tasks in order, and goes on where it stopped", async () => {
    const store = await liveStore(kind)
    const parked = await store.send("ask")
    const old = await store.sendMany(20)
    const first = await startConsumer(store)
    const live = await store.sendMany(40, "steps 3 2")
    await caughtUp(store)
    await first.stop()
    expect(first.seen).toEqual(await logsOf(store, [parked, ...old, ...live]))

    await store.send({ message: { ...userMessage("hello"), taskId: parked } })
    const second = await startConsumer(store)
    await caughtUp(store)
    expect(second.seen).toEqual({ [parked]: [5, 6, 7, 8] })
  })

  test("does not skip a task that turns up behind those that it has handled", async () => {
    const elsewhere = await liveStore("memory")
    const late = await elsewhere.send("hello")
    const store = await liveStore(kind)
    await store.sendMany(3)
    const afterAll = (all) => ({
      ...all,
      // As if the task's first commit had taken longer than any look at recent tasks allows for.
      unseen: (name, after, limit) => all.unseen(name, after === "" ? after : late, limit)
    })
    const { seen } = await startConsumer(store, { ports: afterAll })
    await caughtUp(store)
    await store.imported(await elsewhere.exported())
    await eventually(() => expect(seen[late]).toEqual([1, 2, 3, 4, 5]))
  })

  test("tries a failed event again, holding back its own task alone", async () => {
    const store = await liveStore(kind)
    const [stuck, other] = await store.sendMany(2)
    let failures = 0
    let isBroken = true
    const before = ({ taskId, version }) =>
      isBroken && taskId === stuck && version === 3 ? Effect.die(++failures) : Effect.void
    const { seen } = await startConsumer(store, { before })
    await eventually(() => expect(failures).toBeGreaterThan(1))
    expect(seen).toEqual({ [stuck]: [1, 2], [other]: [1, 2, 3, 4, 5] })
    isBroken = false
    await eventually(() => expect(seen[stuck]).toEqual([1, 2, 3, 4, 5]))
  })

  test("works on one node at a time, and passes to another when that one stops", async () => {
    const store = await liveStore(kind)
    const early = await store.send("hello")
    const first = await startConsumer(store)
    await caughtUp(store)
    const second = await startConsumer(store)
    const middle = await store.send("hello")
    await caughtUp(store)
    await first.stop()
    const late = await store.send("hello")
    await caughtUp(store)
    expect([Object.keys(first.seen), Object.keys(second.seen)]).toEqual([[early, middle], [late]])
  })

  test("takes over from a holder that fell silent, whose cursors are then refused", async () => {
    const store = await liveStore(kind)
    const taskId = await store.send("hello")
    const consumers = await store.run(ConsumerStore)
    expect(await store.run(consumers.hold("usage", "frozen", 1))).toBe(true)
    const { seen, stop } = await startConsumer(store)
    await caughtUp(store)
    expect(seen[taskId]).toHaveLength(5)
    expect(
      await store.run(consumers.advance("usage", "frozen", [{ taskId, version: 1, finished: false }]))
    ).toBe(false)
    await stop()

    await store.run(consumers.remove("usage"))
    expect(await store.run(consumers.names)).toEqual([])
    const anew = await startConsumer(store)
    await eventually(() => expect(anew.seen[taskId]).toHaveLength(5))
  })
})

test("refuses a name that cannot be stored", async () => {
  const store = await liveStore("memory")
  await expect(store.run(consume({ name: "a b", handle: () => Effect.void }))).rejects.toThrow(
    "A consumer's name"
  )
})
