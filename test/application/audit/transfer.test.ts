import * as Effect from "effect/Effect"
import { describe, expect, test } from "vitest"
import { Archive, readLog } from "../../../src/audit.ts"
import { userMessage } from "../../../src/index.ts"
import { PushStore } from "../../../src/ports/store/push-store.ts"
import { isAvailable } from "../../support/database-servers.ts"
import { describeStores, serverKinds, storeKinds } from "../../support/databases.ts"
import { emptyStore, forged, liveStore } from "./support.ts"

const keyed = (key) => ({ serviceParameters: { "idempotency-key": key.padEnd(16, "-") } })
const none = { imported: 0, present: 0 }

describe.runIf(serverKinds.every(isAvailable))("between databases", () => {
  test("SQLite, PostgreSQL, MySQL and SQLite again end with the same export", async () => {
    const source = await liveStore("sqlite")
    await source.sendMany(300)
    for (const text of ["ask", "fail", "steps 3 0", "é漢😀\u0000\ud800\u2028'\\", "x".repeat(9_000_000)])
      await source.send(text)
    for (const [key, tenant] of [
      ["a", ""],
      ["B", ""],
      ["a", "Ünï"],
      ["_", ""]
    ])
      await source.send({ tenant, message: userMessage("hello") }, keyed(key))
    const original = await source.exported()
    let lines = original
    for (const kind of ["postgres", "mysql", "sqlite"]) {
      const store = await emptyStore(kind)
      expect(await store.imported(lines)).toMatchObject({ tasks: { imported: 309 }, keys: { imported: 4 } })
      expect(await store.damaged()).toEqual([])
      lines = await store.exported()
      expect(lines.join("\n") === original.join("\n"), kind).toBe(true)
    }
  })
})

describeStores(storeKinds, (kind) => {
  test("an imported store goes on: a key answers with its first task, and a parked task takes its answer", async () => {
    const source = await liveStore("memory")
    const first = await source.send("hello", keyed("k"))
    const parked = await source.send("ask")
    const target = await liveStore(kind)
    await target.imported(await source.exported())
    expect(await target.send("hello", keyed("k"))).toBe(first)
    await target.send({ message: { ...userMessage("hello"), taskId: parked } })
    expect((await target.run(target.engine.list())).totalSize).toBe(2)
    expect(await target.damaged()).toEqual([])
  })

  test("can be repeated, adds what a later export has more, and refuses another history", async () => {
    const source = await liveStore("memory")
    const taskId = await source.send("ask", keyed("k"))
    const early = await source.exported()
    await source.send({ message: { ...userMessage("hello"), taskId } })
    const late = await source.exported()
    const target = await emptyStore(kind)
    await target.imported(early)
    expect(await target.imported(early)).toEqual({
      tasks: { imported: 0, present: 1 },
      keys: { imported: 0, present: 1 },
      webhooks: none
    })
    expect((await target.imported(late)).tasks).toEqual({ imported: 1, present: 0 })
    expect((await target.imported(early)).tasks).toEqual({ imported: 0, present: 1 })
    for (const lines of [early, late]) {
      await expect(
        target.imported(forged(lines, taskId, (body) => body.replace("ask", "beg")))
      ).rejects.toThrow(new RegExp(`^Line \\d: task ${taskId}: the store has another history`))
    }
    const otherSend = late.map((line) => line.replace(/"fingerprint":"./, '"fingerprint":"x'))
    await expect(target.imported(otherSend)).rejects.toThrow("Line 7: key k--")
    expect(await target.exported()).toEqual(late)
  })

  test("hides a large task until all of it is in, and takes up an import that was cut short", async () => {
    const agent = {
      name: "Large",
      description: "Writes 6 MB",
      run: (turn) =>
        Effect.forEach([1, 2, 3, 4, 5, 6], (step) =>
          turn.step(`${step}`, turn.append("a", "x".repeat(2 ** 20)))
        )
    }
    const source = await liveStore("memory", { agent })
    const taskId = await source.send("go")
    const lines = await source.exported()
    const target = await emptyStore(kind)
    await expect(target.imported(lines.slice(0, -2))).rejects.toThrow("cut short")
    const { row, logEnd } = await target.run(Archive.use((archive) => archive.outline(taskId)))
    expect([row, logEnd > 0]).toEqual([undefined, true])
    expect((await target.imported(lines)).tasks).toEqual({ imported: 1, present: 0 })
    expect((await target.imported(lines)).tasks).toEqual({ imported: 0, present: 1 })
    expect(await target.damaged()).toEqual([])
    expect(await target.collect(readLog(taskId))).toHaveLength(16)
  })

  test("moves push configurations on request, with credentials only where they are encrypted", async () => {
    const source = await liveStore("memory")
    const taskId = await source.send("ask")
    const webhook = (id, credentials) => ({
      taskId,
      id,
      url: "https://hooks.example/a",
      credentials,
      protocolVersion: "1.0",
      cursor: { generation: 3, version: 4 },
      ...Object.fromEntries(
        ["dueAt", "holder", "failingSince", "lastError", "gaveUpAt"].map((name) => [name, null])
      ),
      failures: 0
    })
    const stored = [webhook("plain", '{"token":"secret"}'), webhook("sealed", "aes-256-gcm:abc")]
    await source.run(PushStore.use((store) => store.change([taskId], () => stored)))
    expect((await source.exported()).join()).not.toContain("hooks.example")
    let plain = 0
    const lines = await source.exported({ withPush: true, onPlainCredentials: () => plain++ })
    expect([plain, lines.join().includes("secret")]).toEqual([1, false])

    const target = await emptyStore(kind)
    expect((await target.imported(lines)).webhooks).toEqual({ imported: 2, present: 0 })
    expect(await target.exported({ withPush: true })).toEqual(lines)
    expect((await source.imported(lines)).webhooks).toEqual({ imported: 0, present: 2 })
    expect(await source.run(PushStore.use((store) => store.webhooksOf(taskId)))).toEqual(stored)
    const moved = lines.map((line) => line.replace("hooks.example", "other.example"))
    await expect(target.imported(moved)).rejects.toThrow("Line 5: webhook plain")
  })
})

describe("a faulty export", () => {
  // Line 1 opens it; lines 2 to 4 and 5 to 7 are two tasks, each two commits and a head; line 8 ends it.
  const at = (line, edit) => (lines) => lines.with(line - 1, edit(lines[line - 1]))
  test.each([
    ["altered", at(6, (line) => line.replace("hello", "howdy")), /^Line 6: task .* not as it was written/, 1],
    ["without a commit", (lines) => lines.toSpliced(4, 1), /^Line 5: task .* missing/, 1],
    ["without a last commit", (lines) => lines.toSpliced(5, 1), /^Line 6: task .* end at version 3/, 1],
    [
      "with another head",
      at(7, (line) => line.replace('"hash":"', '"hash":"0')),
      /^Line 7: .* head's hash/,
      1
    ],
    ["without a head", (lines) => lines.toSpliced(3, 1), /^Line 4: task .* lacks its "head"/, 0],
    ["without a whole task", (lines) => lines.toSpliced(1, 3), /^Line 5: the export had 7 records/, 1],
    ["cut between lines", (lines) => lines.slice(0, 7), /cut short: it stops at line 7/, 2],
    [
      "cut inside a line",
      (lines) => [...lines.slice(0, 4), lines[4].slice(0, 50)],
      /^Line 5: it is not JSON/,
      1
    ],
    ["with a wrong field", at(5, (line) => line.replace('"after":0', '"after":"0"')), /^Line 5: .*after/, 1],
    ["of a later format", at(1, (line) => line.replace("2", "3")), /^Line 1: the export has format 3/, 0],
    ["with more behind its end", (lines) => [...lines, ...lines], /^Line 9: it comes after/, 2],
    ["that is some other JSON", () => ['{"a":1}'], /^Line 1: expected an object whose type/, 0],
    ["that is empty", () => [], /is empty/, 0]
  ])("%s is refused, with what came before it stored", async (_, spoil, message, stored) => {
    const source = await liveStore("memory")
    await source.sendMany(2)
    const target = await emptyStore("memory")
    await expect(target.imported(spoil(await source.exported()))).rejects.toThrow(message)
    expect(await target.run(Archive.use((archive) => archive.count({ after: "" })))).toBe(stored)
  })

  test("of a damaged store is marked, so that a truncated log cannot pass for a whole one", async () => {
    const source = await liveStore("sqlite")
    const [truncated, misprojected] = (await source.sendMany(3)).toSorted()
    await source.sql(`DELETE FROM a2a_commits WHERE task_id = '${truncated}' AND version > 3`)
    await source.sql(`UPDATE a2a_tasks SET state = 'x' WHERE id = '${misprojected}'`)
    const told = []
    const lines = await source.exported({ onDamage: ({ taskId }) => told.push(taskId) })
    expect(told).toEqual([truncated])
    const target = await emptyStore("memory")
    await expect(target.imported(lines)).rejects.toThrow("damaged when it was exported (truncated)")
    const faults = []
    const { tasks } = await target.imported(lines, { onFault: ({ message }) => faults.push(message) })
    expect([tasks.imported, faults]).toEqual([2, [expect.stringContaining(`Line 3: task ${truncated}`)]])
  })
})

test("nothing behind a conflict is imported, nor hides it", async () => {
  const source = await liveStore("memory")
  const taskId = await source.send("ask")
  const lines = await source.exported()
  const key = {
    type: "key",
    scope: { agent: "Demo", tenant: "", owner: "" },
    fingerprint: "f",
    taskId,
    createdAt: 1
  }
  const cursor = { generation: 0, version: 0 }
  const webhook = {
    type: "webhook",
    taskId,
    url: "https://hooks.example/",
    credentials: null,
    protocolVersion: "1.0",
    cursor
  }
  const other = forged(lines, taskId, (body) => body.replace("ask", "beg")).slice(0, -1)
  for (const record of [key, webhook]) {
    // More than one batch of them.
    const behind = Array.from({ length: 1_000 }, (_, index) =>
      JSON.stringify({ ...record, id: `${index}`, key: `${index}` })
    )
    await expect(source.imported([...other, ...behind])).rejects.toThrow("another history")
  }
  expect(await source.exported({ withPush: true })).toEqual(lines)
})

test("an earlier export gives a truncated log its commits back", async () => {
  const store = await liveStore("sqlite")
  await store.send("steps 3 0")
  const backup = await store.exported()
  await store.sql("DELETE FROM a2a_commits WHERE version > 3")
  await store.imported(backup)
  expect(await store.damaged()).toEqual([])
  expect(await store.exported()).toEqual(backup)
})
