import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { describeStores, freshStore, query, sqlKinds } from "../../support/databases.ts"
import { listen } from "../../support/engine.ts"
import { answerOf, message, result } from "../../support/rpc.ts"
import { open } from "./support.ts"

const lookalikes = [
  "a",
  "A",
  "a ",
  "á",
  "a\u0301",
  "😀",
  "😁",
  "\uFEFFa",
  "'",
  "\\",
  '"',
  "?",
  "NULL",
  "{a,b}"
]

describeStores(sqlKinds, (kind) => {
  test("ids, contexts and owners that look alike stay apart", async () => {
    const { run, store, leases, next, scope } = await open(await freshStore(kind))
    const names = [...lookalikes, "😀".repeat(255)]
    const scopeOf = (name) => ({ ...scope, owner: "o".repeat(2_000) + name })
    await run(
      store.append(
        names.flatMap((id, index) => [
          next("", 0, { id, contextId: id }, JSON.stringify(id)),
          next(`waiting-${index}`, 0, { scope: scopeOf(id), waitingSince: 1 })
        ])
      )
    )
    for (const id of names) {
      const stored = await run(store.load([id]))
      expect([...stored].map(([found, { tail }]) => [found, tail[0].body])).toEqual([
        [id, JSON.stringify(id)]
      ])
      const { entries } = await run(store.list({ scope, contextId: id, limit: 10 }))
      expect(entries).toEqual([{ id, statusAt: 1 }])
    }
    for (const padding of [0, 70_000]) {
      const asked = [...names.slice(1), ...Array.from({ length: padding }, (_, index) => `none-${index}`)]
      expect([...(await run(store.versions(asked))).keys()].sort()).toEqual(names.slice(1).sort())
    }
    const waiting = await run(leases.countWaiting)
    expect(waiting.map(({ scope }) => scope.owner).sort()).toEqual(
      names.map((name) => scopeOf(name).owner).sort()
    )
  })

  test("a request at the size limit is stored and read back by another node", async () => {
    const url = await freshStore(kind)
    const [one, other] = await Promise.all([1, 2].map(() => listen(demo, { store: storeFromUrl(url) })))
    // Nine bytes a round in JSON, so that the ends of pieces fall inside characters.
    const text = "😀é'\\".repeat(Math.floor((16 * 2 ** 20 - 250) / 9))
    const configuration = { historyLength: 0 }
    const { task } = await result(one.url, "SendMessage", { message: message(text), configuration })
    const read = await other.run(other.engine.get({ id: task.id }))
    expect(read.status.state).toBe("TASK_STATE_COMPLETED")
    expect(answerOf(read) === text && read.history[0].parts[0].text === text).toBe(true)
  })
})

describeStores(["mysql"], (kind) => {
  test("a row that the server cannot take is rejected, not mistaken for an outage", async () => {
    const url = await freshStore(kind)
    const { failureOf, run, store, next, log } = await open(url)
    const [{ packet }] = await query(url, "SELECT @@max_allowed_packet AS packet")
    for (const append of [
      { ...next("task", 0), snapshot: { version: 2, body: " ".repeat(packet) } },
      next("task", 0, { contextId: "c".repeat(256) })
    ]) {
      expect(await failureOf(store.append([append]))).toMatchObject({ kind: "rejected" })
    }
    expect(await run(log("task"))).toEqual([])
  })
})
