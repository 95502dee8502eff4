/** The files in fixtures/format-1 were written by the product. Every later release must read them as they are. */
import { copyFileSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { Archive, rebuild, verifyReceipt } from "../../../src/audit.ts"
import { userMessage } from "../../../src/index.ts"
import { archivist } from "../../fixtures/format-1/agent.ts"
import { describeStores, storeKinds } from "../../support/databases.ts"
import { scratch } from "../../support/process.ts"
import { liveStore, openStore } from "./support.ts"

const fixture = (name) => join(import.meta.dirname, "../../fixtures/format-1", name)
const text = (name) => readFileSync(fixture(name), "utf8").trim()
const lines = text("export.ndjson").split(/\r?\n/)
const records = lines.map((line) => JSON.parse(line))

const copyOfDatabase = () => {
  const file = join(scratch(), "ledger.db")
  copyFileSync(fixture("ledger.sqlite"), file)
  return `sqlite:${file}`
}

const expectToGoOn = async (store) => {
  const rows = await store.run(Archive.use((archive) => archive.browse({ limit: 100 })))
  const get = (id) => store.run(store.engine.get({ id }))

  // The newest task was handed over in its second step.
  await expect
    .poll(async () => (await get(rows[0].id)).status.state, { timeout: 30_000 })
    .toBe("TASK_STATE_COMPLETED")
  expect((await get(rows[0].id)).artifacts.map(({ parts }) => parts)).toEqual([
    [{ text: "one " }, { text: "two " }],
    [{ data: { attempt: 1 } }]
  ])
  for (const state of ["TASK_STATE_INPUT_REQUIRED", "TASK_STATE_AUTH_REQUIRED"]) {
    const taskId = rows.find((row) => row.state === state).id
    await store.send({ message: { ...userMessage("this one"), taskId } })
    expect((await get(taskId)).artifacts[0].parts).toEqual([{ text: "this one" }])
  }
  const { key, taskId } = records.find(({ type }) => type === "key")
  expect(await store.send("hello", { serviceParameters: { "idempotency-key": key } })).toBe(taskId)
  expect(await store.damaged()).toEqual([])
}

test("the fixture has every type of event that format 1 had, and every reason for a release", () => {
  const events = records.flatMap(({ body }) => (body ? JSON.parse(body).events : []))
  expect(new Set(events.map(({ type }) => type))).toEqual(
    new Set([
      "MessageAccepted",
      "Claimed",
      "Released",
      "StatusChanged",
      "ArtifactUpdated",
      "StepRecorded",
      "Replied"
    ])
  )
  expect(new Set(events.flatMap(({ reason }) => reason ?? []))).toEqual(
    new Set(["crash", "handover", "parked"])
  )
})

test("the database audits clean, exports as it did, and is left as it was", async () => {
  const url = copyOfDatabase()
  const store = openStore(url, { access: "read" })
  expect(await store.damaged()).toEqual([])
  expect(await store.exported({ withPush: true })).toEqual(lines.with(0, '{"type":"export","format":2}'))
  expect(new Set((await store.collect(rebuild())).map(({ outcome }) => outcome))).toEqual(
    new Set(["unchanged"])
  )
  expect(readFileSync(url.slice("sqlite:".length)).equals(readFileSync(fixture("ledger.sqlite")))).toBe(true)
  const verified = verifyReceipt(text("receipt.jws"), [text("key.pub")], Stream.fromIterable(lines))
  expect((await store.run(verified)).state).toBe("TASK_STATE_COMPLETED")
})

test("an engine goes on from the database", async () => {
  await expectToGoOn(await liveStore("sqlite", { agent: archivist(), url: copyOfDatabase() }))
})

describeStores(storeKinds, (kind) => {
  test("an engine goes on from the export", async () => {
    const store = await liveStore(kind, { agent: archivist() })
    await store.imported(lines)
    await expectToGoOn(store)
  })
})
