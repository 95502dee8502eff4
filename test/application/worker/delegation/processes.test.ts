import { once } from "node:events"
import { copyFileSync, existsSync, readFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { expect, it, onTestFinished, vi } from "vitest"
import { textOf } from "../../../../src/client.ts"
import * as Sqlite from "../../../../src/sqlite.ts"
import office from "../../../fixtures/format-1/delegating/agent.ts"
import { listen, startEngine } from "../../../support/engine.ts"
import { scratch, serve, sqliteStore } from "../../../support/process.ts"
import { clientOf } from "../../client/support.ts"
import { begin, comesTo, ended, parentOf, startChild, until } from "./support.ts"

const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return port
}

const cohost = async () => {
  const [store, port, notes] = [sqliteStore(), await freePort(), join(scratch(), "canceled")]
  const url = `http://127.0.0.1:${port}`
  const start = (flags, env) =>
    serve(
      [
        join(import.meta.dirname, "cohosted.ts"),
        "--store",
        store,
        "--port",
        `${port}`,
        "--share-anonymous-tasks",
        ...flags
      ],
      {
        env: { CHILD_URL: url, NOTES: notes, ...env }
      }
    )
  return {
    url,
    start,
    canceled: () => (existsSync(notes) ? readFileSync(notes, "utf8").trim().split("\n") : [])
  }
}

const statesOf = async (client) => (await client.list()).tasks.map(({ status }) => status.state)

it("cancels parent and child after kill -9, a restart and a cancel within the lease", async () => {
  const { url, start, canceled } = await cohost()
  const first = await start(["--lease", "2s"])
  const client = await clientOf(url)
  const { id } = (await client.start("relay hold")).task
  await until(async () => textOf(await client.get({ id })).startsWith("Relaying"))
  await first.stop("SIGKILL")
  await start(["--lease", "2s"])
  await client.cancel({ id })
  await until(() => canceled().length === 2)
  expect([await statesOf(client), canceled()]).toEqual([
    Array(2).fill("TASK_STATE_CANCELED"),
    expect.arrayContaining([id])
  ])
})

it("cancels the child of an agent that does not resume, after kill -9", async () => {
  const child = await startChild()
  const { url, start } = await cohost()
  const startParent = () => start(["--lease", "300ms"], { CHILD_URL: child.url, ON_CRASH: "fail" })
  const first = await startParent()
  const client = await clientOf(url)
  const { id } = (await client.start("relay hold")).task
  await until(async () => textOf(await client.get({ id })).startsWith("Relaying"))
  await first.stop("SIGKILL")
  await startParent()
  await until(async () => (await child.state()) === "TASK_STATE_CANCELED")
  expect(await statesOf(client)).toEqual(["TASK_STATE_FAILED"])
})

it("hands over a parent that delegates to its own node while that drains", async () => {
  const { url, start } = await cohost()
  const first = await start(["--drain", "2s"], { IS_FIRST: "1" })
  const client = await clientOf(url)
  const { id } = (await client.start("draining echo done")).task
  await until(async () => textOf(await client.get({ id })) === "Ready")
  await first.stop("SIGTERM")
  await start([])
  await until(async () => (await client.get({ id })).status.state !== "TASK_STATE_WORKING")
  expect(await statesOf(client)).toEqual(Array(2).fill("TASK_STATE_COMPLETED"))
  expect(textOf(await client.get({ id }))).toBe("done")
})

it.each(["resume", "fail"])("waits for an app that has yet to listen, with onCrash %s", async (onCrash) => {
  const port = await freePort()
  let tries = 0
  const options = { retry: { delay: 1 }, fetch: (...call) => (tries++, fetch(...call)) }
  const parent = await startEngine({ ...parentOf(`http://127.0.0.1:${port}`, options), onCrash })
  const id = await begin(parent, "go")
  await until(() => tries > 4)
  await listen(
    { name: "Late", description: "Listens late", run: (turn) => turn.complete("here") },
    {},
    { port }
  )
  expect(textOf(await ended(parent, id))).toBe("here")
})

it("goes on with the delegations that release 0.1 began, and starts no second child", async () => {
  const filename = join(scratch(), "ledger.db")
  copyFileSync(join(import.meta.dirname, "../../../fixtures/format-1/delegating/ledger.sqlite"), filename)
  const port = await freePort()
  vi.stubEnv("OFFICE_URL", `http://127.0.0.1:${port}`)
  onTestFinished(() => void vi.unstubAllEnvs())
  const node = await listen(
    office,
    { store: Sqlite.layer({ filename }), shareAnonymousTasks: true },
    { port }
  )
  const byText = async () => {
    const { tasks } = await node.run(node.engine.list({}))
    return Object.groupBy(tasks, ({ history }) => textOf(history[0]))
  }
  const found = await byText()
  for (const text of ["waiting", "sending", "answered"])
    expect(textOf(await ended(node, found[text][0].id))).toBe(`for ${text}`)
  await node.run(node.engine.cancel({ id: found.parked[0].id }))
  await comesTo(node, found.parked[0].id, "CleanedUp")
  const all = await byText()
  expect([Object.values(all).flat().length, all["for parked"][0].status.state]).toEqual([
    8,
    "TASK_STATE_CANCELED"
  ])
})
