import * as Effect from "effect/Effect"
import { expect, it, onTestFinished } from "vitest"
import { Agent, signalTask } from "../../../../src/index.ts"
import { halt, retryTask } from "../../../../src/operator.ts"
import { storeFromUrl } from "../../../../src/wiring/stores.ts"
import { startRelay } from "../../../adapters/sql/support.ts"
import { describeStores, freshStore, serverKinds, sqlKinds } from "../../../support/databases.ts"
import { command, serve, spawnNode, sqliteStore } from "../../../support/process.ts"
import { message, result } from "../../../support/rpc.ts"
import { parentOf } from "../../../application/worker/delegation/support.ts"
import { apiOf, inChromium, inspected } from "../support.ts"

const configuration = { returnImmediately: true }

const shop = (bug) =>
  Agent.make({
    name: "Shop",
    description: "",
    onCrash: "resume",
    run: Effect.fnUntraced(function* (turn) {
      if (turn.text === "wait") return yield* Effect.asVoid(turn.waitFor("paid"))
      yield* turn.step("quote", Effect.succeed({ total: 40 }))
      yield* turn.step("reserve", Effect.void, { compensate: () => Effect.void })
      yield* turn.step(
        "ship",
        bug.isFixed ? Effect.void : Effect.fail(new RangeError(`No route for ${turn.text}`))
      )
    })
  })

inChromium((open) => {
  describeStores(sqlKinds, (kind) => {
    it("leads from the overview to a failure's cause, and on to its retry", async () => {
      const bug = { isFixed: false }
      const { url, send, run } = await inspected({ agent: shop(bug), store: await freshStore(kind) })
      const failed = await send("order 1")
      await send("order 2")
      await send({ message: message("wait"), configuration })
      await run(halt({ tenant: "acme" }, { by: "ada" }))
      const page = await open(url)
      await page.shows(".counts a").toEqual(["1working", "2failed"])
      await page
        .shows(".cause h3, .halt h3")
        .toEqual([
          "RangeError: No route for order …internal",
          expect.stringMatching(/^ada halted the tenant acme/)
        ])
      await page.shows(".worker .note").toEqual(["Shop"])
      const reasons = [2, 1].map((order) => `internal in ship: RangeError: No route for order ${order}`)
      await page.shows("#tasks .reason").toEqual(["waits for the signal paid", ...reasons])

      await page.locator(".cause .count").click()
      await page.shows("#tasks .reason").toEqual(reasons)
      await page.locator(`#task-${failed}`).click()
      const wrong = page.getByLabel("What is wrong")
      expect(await wrong.locator(".data").textContent()).toMatch(/^RangeError: No route for order 1\n +at /)
      expect(await wrong.locator(".command").textContent()).toContain(`a2a-ledger retry ${failed} --store `)
      await page.shows(".span.failure .error").toContain("try 1: RangeError: No route for order 1")
      await page.shows(".span.undo bdi").toEqual(["compensate reserve"])

      bug.isFixed = true
      const { retryId } = await run(retryTask(failed))
      await wrong.getByText(retryId).click()
      await page.shows(".span.step .label").toEqual(["quotecarried over", "reserve", "ship"])
      await page.shows("#heading h1").toEqual(["order 1"])
      await page.locator(".span.step").first().click()
      await page.shows(".timeline .data").toEqual([JSON.stringify({ total: 40 }, undefined, 2)])
      await page.locator(".facts").getByText(failed).click()
      await page.shows(".headline .badge").toContain("failed")
    })
  })

  describeStores(serverKinds, (kind) => {
    it("keeps what it showed through an outage, says that it is stale, and comes back", async () => {
      const relay = await startRelay(await freshStore(kind))
      const { url, send } = await inspected({ store: relay.url })
      const [first, second] = [await send("first"), await send("second")]
      const page = await open(`${url}#task=${first}`)
      await page.shows(".headline .badge").toEqual(["completed", "audit passed"])

      relay.onRequest = () => "cut"
      relay.disconnect()
      await page.locator("#audit-again").click()
      await page.shows("#liveness, .headline .badge").toEqual(["Stale", "completed", "not audited"])
      await page.shows("#trouble").toEqual([expect.stringMatching(/^The store cannot be read: Connection/)])
      await page.shows("#tasks .title, h1").toEqual(["second", "first", "first"])

      relay.onRequest = () => {}
      await page.shows("#liveness, .headline .badge").toEqual(["Live", "completed", "audit passed"])
      await page.locator(`#task-${second}`).click()
      await page.shows("h1").toEqual(["second"])
    })
  })

  it("says that a killed worker is lost, and that none is left for the queue", async () => {
    const store = sqliteStore()
    const server = await serve(["--demo", "--store", store, "--lease", "1s"])
    const start = async (text) =>
      (await result(server.url, "SendMessage", { message: message(text), configuration })).task.id
    const taskId = await start("sleep 60000")
    const inspector = spawnNode([...command, "inspect", "--store", store])
    onTestFinished(() => inspector.stop())
    const [url] = await inspector.printed(/http\S+(?=\n)/)
    const page = await open(`${url}#task=${taskId}`)
    await page.shows(".span.open bdi").toEqual(["Turn 1", "Attempt 1"])
    const waiting = await start("wait go")
    await expect.poll(async () => (await apiOf(url).api("report", { taskId: waiting })).isAtRest).toBe(true)
    await server.stop("SIGKILL")
    await Effect.runPromise(Effect.provide(signalTask(waiting, "go"), storeFromUrl(store)))
    await page.shows(".span.open bdi").toEqual(["Turn 1", "Worker lost"])
    await page.shows(`#task-${taskId} .reason strong`).toEqual(["worker lost"])
    await page.locator("#to-overview").click()
    await page.shows("[aria-label=Workers] .notice").toEqual([expect.stringContaining("No worker is alive")])
    await page
      .shows("[aria-label=Queue] p")
      .toContainEqual(expect.stringMatching(/^1 task waits for a worker, the oldest for \d+ s/))
  })

  it("links to a child that is in its store, and names one that is not", async () => {
    const store = sqliteStore()
    const child = await serve(["--demo", "--store", store])
    const agent = Agent.make(parentOf(child.url))
    const [near, far] = [await inspected({ agent, store }), await inspected({ agent })]
    const page = await open(`${far.url}#task=${await far.send("far")}`)
    await page.shows(".child :is(code, a)").toHaveLength(1)
    await page.goto(`${near.url}#task=${await near.send("near")}`)
    await page.locator(".child a").click()
    await page.shows(".facts dd").toContain("Demo")
    await page.shows("h1").toEqual(["near"])
  })
})
