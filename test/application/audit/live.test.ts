import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { purge } from "../../../src/application/operator/retention.ts"
import { Archive, audit, auditTask, countTasks, exportStore, rebuild } from "../../../src/audit.ts"
import { TaskStore, userMessage } from "../../../src/index.ts"
import { describeStores, sqlKinds, storeKinds } from "../../support/databases.ts"
import { emptyStore, liveStore } from "./support.ts"

const start = (store, text) =>
  store.send({ message: userMessage(text), configuration: { returnImmediately: true } })

/** Runs `action` once, between the next audit's reading of a task's outline and of its commits. */
const interposed = async (store, action) => {
  const tasks = await store.run(TaskStore)
  let pending = action
  const commits = (...query) =>
    Effect.andThen(
      Effect.promise(async () => {
        const now = pending
        pending = undefined
        await now?.()
      }),
      tasks.commits(...query)
    )
  return (effect) => store.run(Effect.provideService(effect, TaskStore, { ...tasks, commits }))
}

describeStores(storeKinds, (kind) => {
  test("raises no false alarm beside live traffic, and what is exported meanwhile imports", async () => {
    const store = await liveStore(kind)
    const copy = await emptyStore("memory")
    let isBusy = true
    const traffic = Promise.all([store.sendMany(8, "chunks 60 1"), store.sendMany(100, "steps 2 1")]).finally(
      () => (isBusy = false)
    )
    do {
      expect(await store.damaged()).toEqual([])
      await copy.imported(await store.exported())
    } while (isBusy)
    await traffic
    await copy.imported(await store.exported())
    expect(await copy.exported()).toEqual(await store.exported())
  })

  test("raises no false alarm beside a purge", async () => {
    const store = await liveStore(kind)
    await store.sendMany(20)
    const archive = await store.run(Archive)
    // Each batch is purged between the reading of its logs and the reading of its rows.
    const scan = (range) =>
      archive.scan(range).pipe(
        Effect.tap(() => Effect.andThen(Effect.sleep(2), purge({ tasks: 0 }))),
        Effect.map((tasks) => tasks.map((task) => ({ ...task, row: undefined, snapshot: undefined })))
      )
    const racing = (walk) => store.collect(Stream.provideService(walk, Archive, { ...archive, scan }))
    expect(await racing(audit())).toEqual([])
    await store.sendMany(3)
    expect(await racing(rebuild())).toEqual([])
    expect(await store.run(countTasks())).toBe(0)
  })

  test("ends although new tasks keep coming", async () => {
    const store = await liveStore(kind)
    await store.sendMany(3)
    const archive = await store.run(Archive)
    let scans = 0
    const traffic = Effect.delay(
      Effect.suspend(() => (++scans < 10 ? store.engine.send("hello") : Effect.void)),
      2
    )
    const scan = (range) => Effect.andThen(traffic, archive.scan(range))
    const verdicts = await store.collect(Stream.provideService(audit(), Archive, { ...archive, scan }))
    expect(verdicts).toHaveLength(4)
  })

  test("judges a task as it was when the audit came to it", async () => {
    const store = await liveStore(kind)
    const taskId = await store.send("ask")
    const run = await interposed(store, () => store.send({ message: { ...userMessage("hello"), taskId } }))
    expect(await run(auditTask(taskId))).toEqual({ taskId, findings: [] })
  })

  test("filters by task, tenant and time", async () => {
    const store = await liveStore(kind)
    const early = await store.send("hello")
    const middle = new Date(Date.now() + 1)
    await expect.poll(Date.now).toBeGreaterThan(middle.getTime())
    const late = await store.send({ tenant: "acme", message: userMessage("hello") })
    const audited = async (filter) => (await store.collect(audit(filter))).map(({ taskId }) => taskId)
    expect(await audited({ taskId: early })).toEqual([early])
    expect(await audited({ taskId: early, since: middle })).toEqual([])
    expect(await audited({ tenant: "acme" })).toEqual([late])
    expect(await audited({ tenant: "" })).toEqual([early])
    expect(await audited({ since: middle })).toEqual([late])
    expect(await audited({ until: middle })).toEqual([early])
    expect(await store.run(countTasks({ since: middle }))).toBe(1)
  })

  test("lists the tasks of every scope, newest first, by page and filter", async () => {
    const store = await liveStore(kind)
    const ids = (await store.sendMany(5)).toSorted().toReversed()
    const parked = await store.send({ tenant: "acme", message: { ...userMessage("ask"), contextId: "c" } })
    const browse = async (query) =>
      (await store.run(Archive.use((archive) => archive.browse({ limit: 10, ...query })))).map(({ id }) => id)
    expect(await browse({ state: "TASK_STATE_COMPLETED", limit: 3 })).toEqual(ids.slice(0, 3))
    expect(await browse({ tenant: "", before: ids[2] })).toEqual(ids.slice(3))
    for (const query of [
      { tenant: "acme" },
      { contextId: "c" },
      { idPrefix: parked.slice(0, 30) },
      { idPrefix: parked }
    ])
      expect(await browse(query)).toEqual([parked])
    expect(await browse({ agent: "Other" })).toEqual([])
    expect(await browse({ idPrefix: "%" })).toEqual([])
  })
})

describeStores(sqlKinds, (kind) => {
  test("passes over a task that is purged while it is being read", async () => {
    const store = await liveStore(kind)
    const taskId = await store.send("hello")
    const run = await interposed(store, async () => {
      for (const table of ["commits", "snapshots", "tasks"]) await store.sql(`DELETE FROM a2a_${table}`)
    })
    expect(await run(auditTask(taskId))).toBeUndefined()
  })

  test("finds a tenant's task whose row names another tenant", async () => {
    const store = await liveStore(kind)
    await store.send({ tenant: "acme", message: userMessage("hello") })
    await store.sql("UPDATE a2a_tasks SET tenant = 'other'")
    expect(await store.damaged({ tenant: "acme" })).toHaveLength(1)
    expect(await store.damaged({ tenant: "other" })).toHaveLength(1)
    expect(await store.collect(exportStore({ tenant: "third" }))).toHaveLength(2)
  })

  test("mends tasks that are being written to", async () => {
    const store = await liveStore(kind)
    const ids = await Promise.all([1, 2, 3].map(() => start(store, "chunks 100000 1")))
    for (const filter of [{}, { taskId: ids[0] }, {}]) {
      await store.sql(
        `UPDATE a2a_tasks SET context_id = 'wrong' WHERE id = '${ids[0]}' OR ${filter.taskId ? 0 : 1} = 1`
      )
      expect(new Set((await store.collect(rebuild(filter))).map(({ outcome }) => outcome))).toEqual(
        new Set(["rebuilt"])
      )
      expect(await store.damaged()).toEqual([])
    }
    for (const id of ids)
      expect((await store.run(store.engine.cancel({ id }))).status.state).toBe("TASK_STATE_CANCELED")
    expect(await store.damaged()).toEqual([])
  })
})
