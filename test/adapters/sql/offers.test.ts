import { expect, onTestFinished, test } from "vitest"
import { connect, describeStores, freshStore, serverKinds } from "../../support/databases.ts"
import { eventually, open } from "./support.ts"

describeStores(serverKinds, (kind) => {
  const withWaiting = async (count) => {
    const url = await freshStore(kind)
    const first = await open(url)
    const appends = Array.from({ length: count }, (_, index) =>
      first.next(`${index}`, 0, { waitingSince: index })
    )
    await first.run(first.store.append(appends))
    const offerOf = ({ run, leases }, limit) => run(leases.offerWaiting([first.scope.agent], limit))
    return { url, first, offerOf, ids: appends.map(({ row }) => row.id) }
  }

  test("workers that ask at once are offered different tasks, the oldest among them", async () => {
    const { url, offerOf, ids } = await withWaiting(60)
    const workers = await Promise.all([1, 2, 3, 4].map(() => open(url)))
    const offers = await Promise.all(workers.map((worker) => offerOf(worker, 10)))
    expect(new Set(offers.flat())).toEqual(new Set(ids.slice(0, 40)))
  })

  test("a locked task is passed over, not waited for", async () => {
    const { url, first, offerOf, ids } = await withWaiting(3)
    const other = await connect(url)
    onTestFinished(other.close)
    await other.query("BEGIN")
    await other.query(`SELECT version FROM a2a_tasks WHERE id = '${ids[0]}' FOR UPDATE`)
    expect(await offerOf(first, 3)).toEqual(ids.slice(1))
  })

  test("an offer lapses if no claim follows it", async () => {
    const { url, first, offerOf, ids } = await withWaiting(1)
    await first.run(first.leases.renew("first", 1_000))
    await eventually(async () => expect(await offerOf(first, 1)).toEqual(ids))
    const other = await open(url)
    await eventually(async () => expect(await offerOf(other, 1)).toEqual(ids))
  })

  test("a task that was claimed and handed back is offered again at once", async () => {
    const { url, first, offerOf, ids } = await withWaiting(1)
    const other = await open(url)
    await offerOf(first, 1)
    expect(await offerOf(other, 1)).toEqual([])
    await first.run(first.given(first.next("0", 2, { waitingSince: 0 })))
    expect(await offerOf(other, 1)).toEqual(ids)
  })
})
