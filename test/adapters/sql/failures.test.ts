import * as Effect from "effect/Effect"
import { expect, onTestFinished, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { connect, describeStores, freshStore, query, serverKinds } from "../../support/databases.ts"
import { startEngine } from "../../support/engine.ts"
import { answerOf } from "../../support/rpc.ts"
import { eventually, open, startRelay } from "./support.ts"

/** The request that commits: PostgreSQL's one statement carries the marked body, MySQL's comes last. */
const commits = (text) => text.includes("marked") || text.includes("COMMIT;")

const once = (isIt, action) => {
  let isDone = false
  return (text) => (!isDone && (isDone = isIt(text)) ? action : undefined)
}

describeStores(serverKinds, (kind) => {
  const relayed = async (options) => {
    const direct = await freshStore(kind)
    const relay = await startRelay(direct)
    return { direct, relay, ...(await open(relay.url, options)) }
  }

  test("with no server to connect to, an append is known not to have been written", async () => {
    const { relay, failureOf, store, next, log } = await relayed()
    relay.close()
    await eventually(async () => expect((await failureOf(log("task"))).message).toContain("ECONNREFUSED"))
    expect(await failureOf(store.append([next("task", 0)]))).toMatchObject({ kind: "unavailable" })
  })

  test("a commit whose answer is lost is in doubt, and conflicts with itself when sent again", async () => {
    const { relay, failureOf, run, store, next, log } = await relayed()
    const append = next("task", 0, {}, '"marked"')
    relay.onRequest = once(commits, "cut")
    expect(await failureOf(store.append([append]))).toMatchObject({ kind: "in-doubt" })
    expect(await run(store.append([append]))).toEqual(["conflict"])
    expect(await run(log("task"))).toEqual([append.commit])
  })

  test("the engine settles such a commit from the log", async () => {
    const { direct, relay } = await relayed()
    const { engine, run } = await startEngine(demo, { store: storeFromUrl(relay.url) })
    relay.onRequest = once(commits, "cut")
    const { task } = await run(engine.send("marked"))
    expect(answerOf(task)).toBe("marked")
    expect(await query(direct, "SELECT version FROM a2a_commits WHERE after_version = 0")).toHaveLength(1)
  })

  test("a server that stops answering fails reads and commits in time, and is used again afterwards", async () => {
    const direct = await freshStore(kind)
    await open(direct)
    const relay = await startRelay(direct)
    const { failureOf, run, store, next, log } = await open(relay.url, { queryTimeout: "2 seconds" })
    const [append, unread] = [next("task", 0, {}, '"marked"'), "never-read"]
    relay.onRequest = (text) => (commits(text) || text.includes(unread) ? "drop" : undefined)
    const failures = await Promise.all([failureOf(log(unread)), failureOf(store.append([append]))])
    expect(failures.map(({ kind }) => kind)).toEqual(["unavailable", "in-doubt"])
    relay.onRequest = () => {}
    relay.disconnect()
    await eventually(async () => expect(await run(store.append([append]))).toEqual(["appended"]))
  })

  test("a node that freezes while it holds a task's lock is put out of the way", async () => {
    const url = await freshStore(kind)
    const [frozen, other] = [await open(url), await open(url)]
    const { id, next, given, store } = frozen
    await frozen.run(Effect.andThen(given(next("task", 0)), frozen.leases.renew("frozen", 1_000)))
    const [locked, thawed] = [Promise.withResolvers(), Promise.withResolvers()]
    const pause = Effect.promise(() => (locked.resolve(), thawed.promise))
    const late = frozen.failureOf(
      store.exclusively(id("task"), Effect.andThen(pause, store.append([next("task", 2)])))
    )
    await locked.promise
    const takeover = next("task", 2)
    expect(await other.run(other.store.append([takeover]))).toEqual(["appended"])
    thawed.resolve()
    expect(await late).toMatchObject({ kind: "unavailable" })
    expect((await other.run(frozen.log("task"))).at(-1)).toEqual(takeover.commit)
  })

  test("a lock that someone else keeps is waited for only so long", async () => {
    const url = await freshStore(kind)
    const { run, failureOf, store, leases, given, next } = await open(url, { queryTimeout: "1 hour" })
    await run(Effect.andThen(given(next("task", 0)), leases.renew("worker", 1_000)))
    const operator = await connect(url)
    onTestFinished(operator.close)
    await operator.query("BEGIN")
    await operator.query("SELECT id FROM a2a_tasks FOR UPDATE")
    expect(await failureOf(store.append([next("task", 2)]))).toMatchObject({ kind: "unavailable" })
  })

  test("a row that contradicts its log is rejected rather than tried for ever", async () => {
    const url = await freshStore(kind)
    const { run, failureOf, store, given, next } = await open(url)
    await run(given(next("task", 0), next("task", 2)))
    await query(url, "UPDATE a2a_tasks SET version = 2")
    expect(await failureOf(store.append([next("task", 2)]))).toMatchObject({ kind: "rejected" })
  })
})
