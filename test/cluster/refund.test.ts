/** examples/refund.ts as real processes, which are killed after every commit and so in every wait. */
import { randomUUID } from "node:crypto"
import { readdirSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { expect, onTestFinished, test, vi } from "vitest"
import { readLog } from "../../src/audit.ts"
import { openStore } from "../application/audit/support.ts"
import { describeStores, freshStore } from "../support/databases.ts"
import { nodeFlags, scratch, spawnNode } from "../support/process.ts"
import { events, message, post, result } from "../support/rpc.ts"
import { serveListener } from "../transports/http/support.ts"
import { expectGapless, keyed } from "./support.ts"

const day = 86_400_000

const until = (attempt) => vi.waitFor(attempt, { timeout: 150_000, interval: 40 })

/** Keeps so many nodes alive, on one clock. */
const supervise = (count, store, env) => {
  const folder = scratch()
  const nodes = new Set()
  const deaths = []
  let skipped = 0
  let isOver = false
  const skip = (millis) => {
    writeFileSync(join(folder, "next"), String((skipped += millis)))
    renameSync(join(folder, "next"), join(folder, "skipped"))
  }
  const keepAlive = async () => {
    while (!isOver) {
      const node = spawnNode([...nodeFlags, join(import.meta.dirname, "refund-node.ts"), store, folder], {
        env
      })
      nodes.add(node)
      await node.exited
      nodes.delete(node)
      if (!isOver) deaths.push(node.child.signalCode ?? node.output.stderr)
    }
  }
  const killAll = () => Promise.all([...nodes].map((node) => node.stop()))
  skip(0)
  const running = Promise.all(Array.from({ length: count }, keepAlive))
  onTestFinished(async () => {
    isOver = true
    await Promise.all([killAll(), running])
  })
  let calls = 0
  return {
    skip,
    killAll,
    arm: () => writeFileSync(join(folder, "armed"), ""),
    deaths,
    deadlyCommits: () => readdirSync(folder).filter((name) => name.startsWith("commit-")).length,
    /** Each node in turn. It throws for one that is not up. */
    url: () => /Listening on (\S+)/.exec([...nodes][calls++ % nodes.size].output.stdout)[1]
  }
}

/** Does what it is asked once for each key. The first payment is refused, and the second is made and not answered. */
const startShop = async (beforeAnswering) => {
  const done = { "/mail": new Map(), "/payments": new Map(), "/reversals": new Map() }
  let payments = 0
  const url = await serveListener(async (request, response) => {
    const body = await json(request).catch(() => {})
    const count = request.url === "/payments" ? ++payments : 0
    if (count === 1 || body === undefined) return response.writeHead(503).end()
    done[request.url].set(request.headers["idempotency-key"], body)
    if (count === 2) await beforeAnswering()
    response.end()
  })
  return { url, done, bodies: (path) => [...done[path].values()] }
}

const lineOf = ({ statusUpdate: { status } }) =>
  `${status.state} ${status.message?.parts[0].text ?? ""}`.trim()

/** Starts a refund, and watches it from its first generation on, through whichever node is up. */
const startRefund = async (kind, { isArmed }) => {
  const store = await freshStore(kind)
  const tools = openStore(store)
  await tools.damaged()
  const shop = await startShop(() => cluster.killAll())
  const cluster = supervise(kind === "sqlite" ? 1 : 2, store, { SHOP_URL: shop.url })
  if (isArmed) cluster.arm()

  const request = [{ message: message("order 7"), configuration: { returnImmediately: true } }, keyed()]
  const { id } = (await until(() => result(cluster.url(), "SendMessage", ...request))).task
  const frames = []
  const watched = until(async () => {
    const headers = { "last-event-id": String(frames.at(-1)?.id ?? 1) }
    for await (const event of events(await post(cluster.url(), "SubscribeToTask", { id }, { headers })))
      if (event.data.result && !event.data.result.task) frames.push({ id: event.id, ...event.data.result })
    expect(lineOf(frames.at(-1))).toMatch(/COMPLETED|FAILED/)
  })

  const log = async () => (await tools.collect(readLog(id))).map(({ event }) => event)
  return {
    shop,
    skip: cluster.skip,
    arm: cluster.arm,
    suspendedIn: (wait) =>
      until(async () => {
        const all = await log()
        expect([all.findLast(({ type }) => type === "WaitStarted").id, all.at(-1).type]).toEqual([
          expect.stringContaining(wait),
          "Suspended"
        ])
      }),
    callBack: (url, body) => {
      const options = { method: "POST", body, headers: { "idempotency-key": randomUUID() } }
      return until(async () =>
        expect((await fetch(url.replace("http://refunds.test/", cluster.url()), options)).status).toBe(200)
      )
    },
    /** What the client saw, once all is over and has been checked. */
    ended: async () => {
      await watched
      await until(async () =>
        expect((await tools.sql("SELECT worker, waiting_since FROM a2a_tasks"))[0]).toEqual({
          worker: null,
          waiting_since: null
        })
      )
      await until(() => expect(cluster.deaths.length).toBeGreaterThan(cluster.deadlyCommits()))
      expect(new Set(cluster.deaths)).toEqual(new Set(["SIGKILL"]))
      expect(cluster.deadlyCommits()).toBeGreaterThan(isArmed ? 20 : 2)
      expect((await log()).filter(({ type }) => type === "SignalReceived")).toHaveLength(2)
      expect(await tools.damaged()).toEqual([])
      expect(frames[0].id).toBe(2)
      expectGapless(frames)
      return frames.map(lineOf)
    }
  }
}

const linkIn = ({ text }) => /http\S+/.exec(text)[0]

const paysOnce = async (kind) => {
  const { shop, skip, suspendedIn, callBack, ended } = await startRefund(kind, { isArmed: true })
  await suspendedIn("approve#1")
  skip(3 * day)
  await suspendedIn("approve#2")
  await callBack(linkIn(shop.bodies("/mail")[1]))
  await suspendedIn("retry:pay")
  skip(60_000)
  await suspendedIn("settled")
  await callBack(shop.bodies("/payments")[0].notify, "paid")
  await suspendedIn("overnight")
  expect(shop.bodies("/mail")).toHaveLength(2)
  skip(2 * day)

  expect(await ended()).toEqual([
    "TASK_STATE_WORKING",
    "TASK_STATE_WORKING Waiting for the manager",
    "TASK_STATE_WORKING Waiting for the director",
    "TASK_STATE_WORKING Paid",
    "TASK_STATE_COMPLETED Refunded order 7"
  ])
  expect(shop.bodies("/payments")).toMatchObject([{ order: "order 7" }])
  expect(shop.bodies("/reversals")).toEqual([])
  expect(shop.bodies("/mail").map(({ to }) => to)).toEqual(["manager", "director", "customer"])
}

const reversesOnce = async (kind) => {
  const { shop, skip, arm, suspendedIn, callBack, ended } = await startRefund(kind, { isArmed: false })
  await suspendedIn("approve#1")
  await callBack(linkIn(shop.bodies("/mail")[0]))
  await suspendedIn("retry:pay")
  skip(60_000)
  await suspendedIn("settled")
  arm()
  await callBack(shop.bodies("/payments")[0].notify, "declined")

  expect((await ended()).at(-1)).toBe("TASK_STATE_FAILED The bank did not pay the refund")
  expect(shop.bodies("/reversals")).toEqual(
    [...shop.done["/payments"].keys()].map((payment) => ({ payment }))
  )
  expect(shop.bodies("/reversals")).toHaveLength(1)
}

describeStores(["sqlite", "postgres"], (kind) => {
  test("a refund pays once, with an exact stream", { timeout: 180_000 }, () => paysOnce(kind))
})

test("a refund that the bank declines is reversed once", { timeout: 180_000 }, () => reversesOnce("sqlite"))
