import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Deferred, Effect } from "effect"
import { expect, it } from "vitest"
import { Agent, userMessage } from "../../src/index.ts"
import { storeFromUrl } from "../../src/wiring/stores.ts"
import { describeStores, freshStore, storeKinds } from "../support/databases.ts"
import { startEngine } from "../support/engine.ts"
import { scratch, serve, sqliteStore } from "../support/process.ts"
import { answerOf, message, result } from "../support/rpc.ts"
import { start, times } from "./support.ts"

it("answers another tenant at once while one caller has started 10,000 long turns", async () => {
  const keys = join(scratch(), "keys.json")
  const keyOf = (subject) => ({ key: subject.repeat(10), subject, tenants: "all" })
  writeFileSync(keys, JSON.stringify(["greedy", "modest"].map(keyOf)))
  const as = (subject) => ({ headers: { "x-api-key": keyOf(subject).key } })
  const { url } = await serve(["--demo", "--store", sqliteStore(), "--api-keys", keys])
  await times(50, async () => {
    for (let sent = 0; sent < 200; sent++) await start(url, "sleep 3000000", as("greedy"))
  })
  const { task } = await result(
    url,
    "SendMessage",
    { tenant: "other", message: message("hello") },
    as("modest")
  )
  expect(answerOf(task)).toBe("hello")
  const working = await result(url, "ListTasks", { status: "TASK_STATE_WORKING", pageSize: 1 }, as("greedy"))
  expect(working.totalSize).toBe(9_000)
})

/** Each turn notes its owner, and then waits until the test ends it. */
const openQueue = async (store, options) => {
  const begun = []
  const agent = Agent.make({
    name: "Held",
    description: "",
    run: (turn) =>
      Effect.suspend(() => {
        const end = Deferred.makeUnsafe()
        begun.push({ owner: turn.caller.subject, end: () => Deferred.doneUnsafe(end, Effect.void) })
        return Deferred.await(end)
      })
  })
  const worker = () => startEngine(agent, { store: storeFromUrl(store), ...options })
  const { engine, run } = await worker()
  const send = async (subject, count) => {
    const request = () => ({ message: userMessage("x"), configuration: { returnImmediately: true } })
    for (let sent = 0; sent < count; sent++)
      await run(engine.send(request(), { caller: { subject, tenants: "all" } }))
  }
  return { begun, send, owners: () => begun.map(({ owner }) => owner).join("") }
}

it("keeps a place for a newcomer however many greedy callers came first", async () => {
  const { send, owners } = await openQueue("memory", { limits: { runningTurns: 40 } })
  for (const greedy of ["a", "b", "c"]) await send(greedy, 50)
  await send("d", 1)
  await expect.poll(owners).toBe(`${"a".repeat(36)}bbcd`)
})

describeStores(storeKinds, (kind) => {
  it("takes the waiting tasks of twelve owners in turn, not the first owner's forty first", async () => {
    const { send, begun, owners } = await openQueue(await freshStore(kind), { limits: { runningTurns: 1 } })
    await send("a", 40)
    const others = [..."bcdefghijkl"]
    for (const owner of others) await send(owner, 1)
    for (let ended = 0; ended < 51; ended++) {
      await expect.poll(() => begun.length, { interval: 2 }).toBe(ended + 1)
      begun[ended].end()
    }
    expect(others.filter((owner) => !owners().slice(0, 20).includes(owner))).toEqual([])
  })
})
