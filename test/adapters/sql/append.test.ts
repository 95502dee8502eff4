import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import { expect, onTestFinished, test, vi } from "vitest"
import { PushStore } from "../../../src/ports/store/push-store.ts"
import { sqliteStore } from "../../support/process.ts"
import { connect, describeStores, freshStore, query, serverKinds } from "../../support/databases.ts"
import { eventually, open, startRelay } from "./support.ts"

describeStores(serverKinds, (kind) => {
  test("a group of appends takes the same few round trips whatever its size", async () => {
    const relay = await startRelay(await freshStore(kind))
    const { run, store, next } = await open(relay.url, { maxConnections: 1 })
    const roundTrips = async (size, after) => {
      const before = relay.requests
      await run(store.append(Array.from({ length: size }, (_, index) => next(`${size}-${index}`, after))))
      return relay.requests - before
    }
    for (const size of [1, 30]) {
      // The first also prepares its statements.
      await roundTrips(size, 0)
      expect(await roundTrips(size, 2)).toBe({ postgres: 1, mysql: 4 }[kind])
    }
  })

  test("of two nodes that open the same task at once, one is stored", async () => {
    const url = await freshStore(kind)
    const [one, other] = [await open(url), await open(url)]
    for (let round = 0; round < 20; round++) {
      const [short, long] = [one.next(`${round}`, 0), one.next(`${round}`, 0, { version: 3 })]
      const outcomes = await Promise.all([
        one.run(one.store.append([short])),
        other.run(other.store.append([{ ...long, commit: { ...long.commit, version: 3 } }]))
      ])
      expect(outcomes.flat().sort()).toEqual(["appended", "conflict"])
    }
  })
})

describeStores(["postgres"], (kind) => {
  test("an append that waits behind a webhook's registration makes that webhook due", async () => {
    const url = await freshStore(kind)
    const { run, given, next, id } = await open(url)
    const push = await run(PushStore)
    await run(given(next("task", 0)))
    const holder = await connect(url)
    onTestFinished(holder.close)
    const waiters = (count) =>
      eventually(async () => {
        const waiting = "datname = current_database() AND wait_event_type = 'Lock'"
        expect(await query(url, `SELECT 1 FROM pg_stat_activity WHERE ${waiting}`)).toHaveLength(count)
      })

    // The registration has locked the task, but not yet marked it, when the append's one statement begins.
    await holder.query("BEGIN; LOCK TABLE a2a_webhooks")
    const resting = {
      dueAt: null,
      holder: null,
      failures: 0,
      failingSince: null,
      lastError: null,
      gaveUpAt: null
    }
    const webhook = {
      ...resting,
      taskId: id("task"),
      id: "hook",
      url: "https://hooks.test/",
      credentials: null,
      protocolVersion: "1.0",
      cursor: { generation: 1, version: 2 }
    }
    const registering = run(push.change([id("task")], () => [webhook]))
    await waiters(1)
    const appending = run(given(next("task", 2)))
    await waiters(2)
    await holder.query("COMMIT")
    await Promise.all([registering, appending])
    expect(await run(push.webhooksOf(id("task")))).toMatchObject([{ dueAt: expect.any(Number) }])
  })
})

test("large groups on SQLite, which its second thread writes, keep each append's own outcome", async () => {
  const url = sqliteStore()
  const { run, store, next, keyed, given } = await open(url)
  const posted = vi.spyOn(Worker.prototype, "postMessage")
  let groups = 0
  const group = (name = ++groups) => Array.from({ length: 10 }, (_, index) => next(`${name}-${index}`, 0))
  const sent = () => posted.mock.calls.filter(([request]) => request.inserts).length
  await eventually(async () => {
    await run(store.append(group()))
    expect(sent()).toBeGreaterThan(0)
  })

  await run(given(keyed(next("known", 0), "taken")))
  const before = sent()
  const cases = [
    [[next("known", 0)], ["conflict"]],
    [[next("known", 4)], ["conflict"]],
    [[next("missing", 2)], ["conflict"]],
    [[keyed(next("late", 0), "taken")], ["key-taken"]],
    [
      [keyed(next("one", 0), "twin"), keyed(next("two", 0), "twin")],
      ["appended", "key-taken"]
    ],
    [[next("known", 2)], ["appended"]]
  ]
  for (const [odd, outcomes] of cases)
    expect(await run(store.append([...group(), ...odd]))).toEqual([
      ...Array(10).fill("appended"),
      ...outcomes
    ])
  expect(sent() - before).toBe(cases.length)
  expect(await query(url, "SELECT 1 FROM a2a_commits")).toHaveLength(10 * groups + 3)
})

test("a small group on SQLite waits for a transaction that is open on the same thread", async () => {
  const { run, store, id, next, given, log } = await open(sqliteStore())
  await run(given(next("held", 0)))
  const [entered, released] = [Promise.withResolvers(), Promise.withResolvers()]
  const holding = run(
    store.exclusively(
      id("held"),
      Effect.promise(() => (entered.resolve(), released.promise))
    )
  )
  await entered.promise
  const appending = run(store.append([next("other", 0)]))
  released.resolve()
  await holding
  expect(await appending).toEqual(["appended"])
  expect(await run(log("other"))).toHaveLength(1)
})
