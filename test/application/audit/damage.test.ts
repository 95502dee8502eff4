import { expect, test } from "vitest"
import { audit, auditTask, rebuild } from "../../../src/audit.ts"
import { userMessage } from "../../../src/index.ts"
import { connect, describeStores, sqlKinds } from "../../support/databases.ts"
import { losses, ofProjections, ofTheChain } from "./damage.ts"
import { liveStore, openStore } from "./support.ts"

const projections = (store) =>
  Promise.all([
    store.sql("SELECT * FROM a2a_snapshots ORDER BY task_id"),
    store
      .sql("SELECT * FROM a2a_tasks ORDER BY id")
      .then((rows) => rows.map((row) => ({ ...row, followed: undefined })))
  ])

/** A task for each case, damaged as it says, between sound ones. */
const damagedStore = async (kind, cases) => {
  const live = await liveStore(kind)
  const ids = await live.sendMany(cases.length + 2, "ask")
  await Promise.all(ids.map((taskId) => live.send({ message: { ...userMessage("hello"), taskId } })))
  await live.stop()
  const store = openStore(live.url)
  const before = await projections(store)
  const damaged = ids.toSorted().slice(1, -1)
  const { query, close } = await connect(live.url)
  for (const [index, [, statements]] of cases.entries()) {
    const commits = await query(
      `SELECT * FROM a2a_commits WHERE task_id = '${damaged[index]}' ORDER BY version`
    )
    for (const statement of statements(damaged[index], commits)) await query(statement)
  }
  await close()
  return { store, damaged, before }
}

const expectFound = async ({ store, damaged }, cases) => {
  const verdicts = await store.damaged()
  expect(verdicts.map(({ taskId }) => taskId)).toEqual(damaged)
  cases.forEach(([name, , finding], index) =>
    expect.soft(verdicts[index].findings[0], name).toMatchObject(finding)
  )
}

const outcomes = async (store, options) =>
  (await store.collect(rebuild(options))).map(({ outcome }) => outcome)

describeStores(sqlKinds, (kind) => {
  test("names damage to rows and snapshots, and a rebuild gives back what the engine wrote", async () => {
    const setup = await damagedStore(kind, ofProjections)
    await expectFound(setup, ofProjections)
    expect(await outcomes(setup.store)).toEqual([
      "unchanged",
      ...ofProjections.map(() => "rebuilt"),
      "unchanged"
    ])
    expect(await projections(setup.store)).toEqual(setup.before)
  })

  test("names damage to the chain, which a rebuild refuses whatever it is told", async () => {
    const setup = await damagedStore(kind, ofTheChain)
    await expectFound(setup, ofTheChain)
    expect((await outcomes(setup.store, { acceptLoss: true })).slice(1, -1)).toEqual(
      ofTheChain.map(() => "refused")
    )
    expect(await projections(setup.store)).toEqual(setup.before)
    // The snapshot still shows what the altered event said.
    expect((await setup.store.run(auditTask(setup.damaged[0]))).findings[1]).toMatchObject({
      path: "snapshot.fold.view.artifacts[0].parts[0].text",
      stored: "hello",
      expected: "howdy"
    })
  })

  test("names a loss, and a rebuild keeps the evidence until it is told to accept it", async () => {
    const setup = await damagedStore(kind, losses)
    expect((await outcomes(setup.store)).slice(1, -1)).toEqual(losses.map(() => "refused"))
    await expectFound(setup, losses)
    const accepted = await outcomes(setup.store, { acceptLoss: true })
    expect(accepted.slice(1, -1)).toEqual(["rebuilt", "rebuilt", "rebuilt", "removed", "removed"])
    expect(await setup.store.damaged()).toEqual([])
  })

  test("notices a log that is filed under another task's id", async () => {
    const store = await liveStore(kind)
    const id = await store.send("hello")
    await store.sql("UPDATE a2a_commits SET task_id = 'other'")
    expect((await store.damaged()).map(({ findings }) => findings[0])).toMatchObject([
      { kind: "row-without-log" },
      { kind: "altered", path: "commit[3].events[0].message.taskId", stored: id, expected: "other" }
    ])
  })

  test("rebuilds every projection from nothing, across batches and for large tasks", async () => {
    const store = await liveStore(kind)
    const ids = [
      ...(await store.sendMany(300)),
      await store.send("steps 600 0"),
      await store.send("x".repeat(40_000)),
      await store.send("x".repeat(2_500_000)),
      ...(await store.sendMany(300, "ask"))
    ]
    const audited = async () => (await store.collect(audit())).map(({ taskId }) => taskId)
    const before = await projections(store)
    await store.sql("DELETE FROM a2a_snapshots")
    expect(await store.damaged()).toEqual([])
    await store.sql("ALTER TABLE a2a_commits RENAME TO kept")
    await store.sql("CREATE TABLE a2a_commits AS SELECT * FROM kept WHERE 1 = 0")
    expect(await audited()).toEqual(ids.toSorted())
    await store.sql("DROP TABLE a2a_commits")
    await store.sql("ALTER TABLE kept RENAME TO a2a_commits")
    await store.sql("DELETE FROM a2a_tasks")
    expect(await audited()).toEqual(ids.toSorted())
    expect(new Set(await outcomes(store))).toEqual(new Set(["rebuilt"]))
    expect(await projections(store)).toEqual(before)
  })
})
