import { setTimeout } from "node:timers/promises"
import { expect, test } from "vitest"
import { describeStores, freshStore, query, serverKinds } from "../support/databases.ts"
import { result } from "../support/rpc.ts"
import { eventually, expectCleanAudit, node, start } from "./support.ts"

describeStores(serverKinds, (kind) => {
  test("an api node runs nothing, and a worker takes the oldest tasks up to its limit", async () => {
    const store = await freshStore(kind)
    const api = await node(store, "--role", "api")
    const ids = []
    for (let count = 0; count < 6; count++) {
      ids.push((await start(api, "sleep 600000")).id)
      // Age is counted in milliseconds.
      await setTimeout(2)
    }
    const claimed = async () =>
      (await query(store, "SELECT id FROM a2a_tasks WHERE worker IS NOT NULL ORDER BY id")).map(
        ({ id }) => id
      )
    const running = (from, to) => eventually(async () => expect(await claimed()).toEqual(ids.slice(from, to)))
    expect(await claimed()).toEqual([])

    const worker = await node(store, "--role", "worker", "--concurrency", "2")
    expect(worker.url).toBeUndefined()
    await running(0, 2)
    await result(api.url, "CancelTask", { id: ids[0] })
    await running(1, 3)
    await node(store, "--role", "worker", "--concurrency", "2")
    await running(1, 5)
    await expectCleanAudit(store)
    expect(await claimed()).toEqual(ids.slice(1, 5))
  })
})
