import { userInfo } from "node:os"
import { expect, onTestFinished, test } from "vitest"
import { readLog } from "../../src/audit.ts"
import demo from "../../src/cli/serve/demo.ts"
import { serve, signalTask } from "../../src/promise.ts"
import { openStore } from "../application/audit/support.ts"
import { describeStores, freshStore, sqlKinds } from "../support/databases.ts"
import { run } from "../support/process.ts"
import { answerOf, message } from "../support/rpc.ts"

const served = async (store) => {
  const { engine, close } = await serve(demo, { store, port: 0, drain: 0 })
  onTestFinished(close)
  const start = async (text) =>
    (await engine.send({ message: message(text), configuration: { returnImmediately: true } })).task.id
  const answer = (id) => expect.poll(async () => answerOf(await engine.get({ id })), { timeout: 20_000 })
  return { engine, close, start, answer }
}

const signalsOf = async (store, id) =>
  (await openStore(store).collect(readLog(id))).flatMap(({ event }) =>
    event.type === "SignalReceived" ? event : []
  )

test("the command gives a signal once, says who sent it, and stores nothing that it refuses", async () => {
  const store = await freshStore("sqlite")
  const { start, answer } = await served(store)
  const id = await start("wait go")
  const signal = (...args) => run(["signal", ...args, "--store", store])
  const refusals = await Promise.all([
    signal(id, "go", '{"id":1234567890123456789}'),
    signal(id, "go", "yes"),
    signal("nothing", "go")
  ])
  expect(refusals).toMatchObject([
    { code: 2, stderr: expect.stringContaining("1234567890123456789 cannot be kept exactly") },
    { code: 2, stderr: expect.stringContaining("not JSON") },
    { code: 1, stderr: "a2a-ledger: Task not found\n" }
  ])

  const keyed = () => signal(id, "go", '{"é":[1.50]}', "--idempotency-key", "k")
  expect(await keyed()).toMatchObject({ code: 0, stderr: "" })
  await answer(id).toBe('{"é":[1.5]}')
  expect(await Promise.all([keyed(), signal(id, "go")])).toMatchObject([
    { code: 0 },
    { code: 1, stderr: expect.stringContaining("has ended") }
  ])
  expect(await signalsOf(store, id)).toMatchObject([{ name: "go", by: userInfo().username }])
})

describeStores(sqlKinds, (kind) => {
  test("a process that has only the store wakes a turn on a running node", async () => {
    const store = await freshStore(kind)
    const { start, answer } = await served(store)
    const id = await start("wait go")
    const tools = openStore(store)
    await expect
      .poll(async () => (await tools.collect(readLog(id))).at(-1).event.type, { timeout: 20_000 })
      .toBe("Suspended")
    await expect(signalTask(id, "go", "x".repeat(300_000), { store })).rejects.toMatchObject({
      _tag: "RequestTooLarge"
    })
    await signalTask(id, "go", "now", { store, by: "ada" })
    await answer(id).toBe("now")
    expect(await signalsOf(store, id)).toMatchObject([{ value: "now", by: "ada" }])
  })
})

test("serve hands back the engine, with promises and async iterables", async () => {
  const { engine, close, start } = await served("memory")
  const updates = []
  for await (const update of engine.stream("wait go")) {
    updates.push(update)
    if (update.task) await engine.signal(update.task.id, "go", "here")
  }
  expect(updates.at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED")
  expect(answerOf(await engine.get({ id: updates[0].task.id }))).toBe("here")

  const id = await start("wait never")
  await expect(engine.get({ id }, { caller: { subject: "other", tenants: [""] } })).rejects.toMatchObject({
    _tag: "TaskNotFound"
  })
  const reason = new Error("Enough")
  const abort = new AbortController()
  const watching = async () => {
    for await (const _ of engine.subscribe({ id }, { signal: abort.signal })) abort.abort(reason)
  }
  await expect(watching()).rejects.toBe(reason)
  expect((await engine.cancel({ id })).status.state).toBe("TASK_STATE_CANCELED")
  expect((await engine.list()).tasks).toHaveLength(2)

  await close()
  await expect(engine.signal(id, "go")).rejects.toMatchObject({ _tag: "Unavailable" })
  await expect(engine.send("hello")).rejects.toMatchObject({ _tag: "Unavailable" })
})
