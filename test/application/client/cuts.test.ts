/** Streams through a proxy that cuts connections at random bytes. */
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest"
import { fetchCard, foldFrames, textOf } from "../../../src/client.ts"
import { seeded } from "../../support/random.ts"
import { pieces } from "../../support/rpc.ts"
import { startOfficial, startOfficialV03 } from "./official.ts"
import { clientOf, collect, printed, startOurs } from "./support.ts"

/** Lets through so many of the server's bytes on each connection, and then closes or resets it. */
const cuttingProxy = async (port, budgetOf) => {
  const proxy = { cuts: 0 }
  let connections = 0
  const server = createServer({ noDelay: true }, (downstream) => {
    let budget = budgetOf(connections++)
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true })
    downstream.pipe(upstream)
    downstream.on("error", () => {}).on("close", () => upstream.destroy())
    upstream.on("error", () => {}).on("end", () => downstream.end())
    upstream.on("data", (bytes) => {
      if (bytes.length < budget) {
        budget -= bytes.length
        return void downstream.write(bytes)
      }
      upstream.destroy()
      const resets = proxy.cuts++ % 2 === 1
      downstream.write(bytes.subarray(0, budget), () =>
        resets ? downstream.resetAndDestroy() : downstream.end()
      )
    })
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => void server.close())
  return Object.assign(proxy, { port: server.address().port })
}

const throughProxy = async (url, options, budgetOf) => {
  const direct = await clientOf(url, options)
  const [, port] = /:(\d+)/.exec(direct.interface.url)
  const proxy = await cuttingProxy(Number(port), budgetOf)
  const supportedInterfaces = [{ ...direct.interface, url: direct.interface.url.replace(port, proxy.port) }]
  const card = { ...(await fetchCard(url)), supportedInterfaces }
  return { proxy, direct, client: await clientOf(card, { ...options, retry: { times: 50 } }) }
}

describe.each([
  ["jsonrpc", "1.0"],
  ["rest", "1.0"],
  ["grpc", "1.0"],
  ["websocket", "1.0"],
  ["jsonrpc", "0.3"],
  ["rest", "0.3"]
])("this server over %s %s", (binding, version) => {
  let server
  beforeAll(async () => (server = await startOurs()))
  afterAll(() => server.stop())

  it("delivers the very events of an uncut stream, and runs the task once", async () => {
    const random = seeded(binding.length)
    // The first send is cut before it has been answered.
    const { client, direct, proxy } = await throughProxy(server.url, { binding, version }, (index) =>
      index === 0 ? 150 : random.below(5000)
    )
    const events = await collect(client.stream("chunks 80 1"))

    expect(proxy.cuts).toBeGreaterThan(3)
    expect(printed(events)).toBe(pieces("chunk", 80))
    const first = Number(events[0].position)
    expect(events.map(({ position }) => Number(position))).toEqual(events.map((_, index) => first + index))
    const folded = foldFrames(events)
    expect(folded.artifacts).toEqual((await direct.get({ id: folded.id })).artifacts)
    expect(folded.status.state).toBe("TASK_STATE_COMPLETED")
    expect((await (await clientOf(server.url)).list()).totalSize).toBe(1)
  })
})

it.each([
  ["1.0", startOfficial],
  ["0.3", startOfficialV03]
])("delivers each chunk once from the official %s server, which has no positions", async (version, start) => {
  vi.spyOn(console, "error").mockImplementation(() => {})
  const server = await start()
  onTestFinished(server.stop)
  const random = seeded(7)
  // Its sends take no key, so the first connection has to last until the task is known.
  const { client, proxy } = await throughProxy(server.url, { version }, (index) =>
    index === 0 ? 1500 : random.below(4000)
  )
  const events = await collect(client.stream("chunks 60 5"))

  expect(proxy.cuts).toBeGreaterThan(0)
  expect(printed(events)).toBe(pieces("chunk", 60))
  expect(events.filter(({ task }) => task)).toHaveLength(1)
  const folded = foldFrames(events)
  expect([folded.status.state, textOf(folded)]).toEqual(["TASK_STATE_COMPLETED", pieces("chunk", 60)])
})
