import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { browseTasks } from "../../../src/application/operator/tasks.ts"
import { readLog, rebuild } from "../../../src/audit.ts"
import { signalTask } from "../../../src/index.ts"
import { agent } from "../../../src/promise.ts"
import { describeStores, sqlKinds } from "../../support/databases.ts"
import { run } from "../../support/process.ts"
import { answerOf, message } from "../../support/rpc.ts"
import { emptyStore, liveStore, openStore } from "./support.ts"

const patiently = { timeout: 20_000 }

const waiter = agent({
  name: "Waiter",
  description: "Books, and waits for two signals",
  onCrash: "resume",
  resumeVersion: "7",
  async run(turn) {
    await turn.step("book", () => "seat", {
      compensate: () => Promise.reject(new Error("No refunds")),
      compensateRetry: { times: Number(turn.text), delay: "1 hour" }
    })
    return JSON.stringify([
      await turn.waitFor("go", { timeout: new Date("2999-01-01") }),
      await turn.waitFor("early")
    ])
  }
})

const comesTo = (store, id, type) =>
  expect.poll(async () => (await store.collect(readLog(id))).at(-1).event.type, patiently).toBe(type)

const suspended = async (store, text = "0") => {
  const id = await store.send({ message: message(text), configuration: { returnImmediately: true } })
  await comesTo(store, id, "Suspended")
  return id
}

describeStores(sqlKinds, (kind) => {
  test("a suspended task passes an audit, a rebuild, an export and an import, and then wakes", async () => {
    const source = await liveStore(kind, { agent: waiter })
    const id = await suspended(source)
    await source.run(source.engine.signal(id, "early", 1, { key: "k" }))
    expect(await source.damaged()).toEqual([])
    const listed = await source.run(browseTasks({ limit: 1 }))
    expect(listed).toMatchObject([{ waitingSince: Date.parse("2999-01-01"), resumeVersion: "7" }])

    await source.sql("UPDATE a2a_tasks SET waiting_since = NULL")
    expect(await source.damaged()).toMatchObject([{ findings: [{ path: "row.waitingSince" }] }])
    expect(await source.collect(rebuild())).toMatchObject([{ outcome: "rebuilt" }])
    expect(await source.run(browseTasks({ limit: 1 }))).toEqual(listed)

    const copy = await emptyStore(kind)
    await copy.imported(await source.exported())
    expect(await copy.run(browseTasks({ limit: 1 }))).toEqual(listed)
    for (const store of [source, await liveStore(kind, { agent: waiter, url: copy.url })]) {
      await store.run(store.engine.signal(id, "early", 1, { key: "k" }))
      await store.run(store.engine.signal(id, "go", 2))
      await expect
        .poll(async () => answerOf(await store.run(store.engine.get({ id }))), patiently)
        .toBe("[2,1]")
      const log = await store.collect(readLog(id))
      expect(log.filter(({ event }) => event.type === "SignalReceived")).toHaveLength(2)
      expect(await store.damaged()).toEqual([])
    }
  })
})

test("tasks and log say what is waited for, what is stranded, and how clean-up stands", async () => {
  const store = await liveStore("sqlite", { agent: waiter })
  const [waiting, stranded, gaveUp, pending] = await Promise.all(
    ["0", "0", "0", "1"].map((text) => suspended(store, text))
  )
  await store.run(Effect.forEach([gaveUp, pending], (id) => store.engine.cancel({ id })))
  await Promise.all([comesTo(store, gaveUp, "CleanedUp"), comesTo(store, pending, "Suspended")])
  await store.stop()
  await openStore(store.url).run(signalTask(stranded, "go"))

  const cli = async (...args) => (await run([...args, "--store", store.url])).stdout
  const [tasks, log] = await Promise.all([cli("tasks"), cli("log", stranded)])
  const noteOf = (id) => new RegExp(`^${id}.* Waiter  (.*)$`, "m").exec(tasks)?.[1]
  expect([waiting, stranded, gaveUp, pending].map(noteOf)).toEqual([
    'waits for the signal "go" until 2999-01-01T00:00:00.000Z',
    "stranded: no live worker runs version 7",
    "clean-up gave up on book",
    expect.stringMatching(/^clean-up pending; waits to retry ".*book" until /)
  ])
  expect(log).toMatch(
    /WaitStarted +signal:go#1 until 2999.*\n.*Suspended\n.*SignalReceived +go from operator\n.*signaled\n$/
  )
})
