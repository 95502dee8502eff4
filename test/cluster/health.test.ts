import { execFileSync } from "node:child_process"
import { expect, onTestFinished, test } from "vitest"
import { find } from "../support/database-servers.ts"
import { describeStores, freshStore, query } from "../support/databases.ts"
import { command, spawnNode, sqliteStore } from "../support/process.ts"
import { answerOf, message, result, rpc } from "../support/rpc.ts"
import { eventually, expectCleanAudit, node, reaches, readiness, start } from "./support.ts"

/** The lease is not renewed in these tests, so it is not what notices. */
const failsAndRecovers = async (store, refuse, allow) => {
  const server = await node(store, "--lease", "10m")
  const send = () => rpc(server.url, "SendMessage", { message: message("hello") })
  await refuse(server)
  await eventually(async () => expect((await send()).error).toBeDefined())
  await eventually(async () => expect(await readiness(server)).toBe(503))
  expect((await fetch(`${server.url}healthz`)).status).toBe(200)

  await allow(server)
  await eventually(async () => expect(await readiness(server)).toBe(200))
  expect(answerOf((await send()).result.task)).toBe("hello")
  expect(server.output.stderr).toMatch(
    /A write to the task store failed.*refuses writes.*takes writes again/s
  )
  expect(await query(store, "SELECT 1 FROM a2a_commits WHERE hash = ''")).toEqual([])
  await expectCleanAudit(store)
}

test.skipIf(!find("prlimit"))("a SQLite file that cannot grow fails readiness until it can", () => {
  const limit = (bytes) => (server) =>
    execFileSync("prlimit", [`--pid=${server.child.pid}`, `--fsize=${bytes}:`])
  return failsAndRecovers(sqliteStore(), limit(4096), limit("unlimited"))
})

describeStores(["postgres"], (kind) => {
  test("a read-only database fails readiness until it is not", async () => {
    const store = await freshStore(kind)
    const name = new URL(store).pathname.slice(1)
    const readOnly = (setting) => async () => {
      const server = new URL("/postgres", store).href
      await query(server, `ALTER DATABASE ${name} SET default_transaction_read_only = ${setting}`)
      await query(
        server,
        `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '${name}'`
      )
    }
    await failsAndRecovers(store, readOnly("on"), readOnly("off"))
  })
})

describeStores(["mysql"], (kind) => {
  test("a table that is full fails readiness until it has room", async () => {
    const store = await freshStore(kind)
    const full = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'"
    await failsAndRecovers(
      store,
      () => query(store, `CREATE TRIGGER no_room BEFORE INSERT ON a2a_commits FOR EACH ROW ${full}`),
      () => query(store, "DROP TRIGGER no_room")
    )
  })
})

test("a worker answers the probes on the port that it is given, also while it drains, and else takes none", async () => {
  const store = sqliteStore()
  const [api, worker] = await Promise.all(["api", "worker"].map((role) => node(store, "--role", role)))
  const [, url] = await worker.printed(/Health probes are at (\S+)healthz/)
  expect(await readiness({ url })).toBe(200)
  expect((await fetch(`${url}.well-known/agent-card.json`)).status).toBe(404)

  const { id } = await start(api, "sleep 600000")
  await reaches(api, id, "WORKING")
  const exited = worker.stop("SIGTERM")
  await eventually(async () => expect(await readiness({ url })).toBe(503))
  expect((await fetch(`${url}healthz`)).status).toBe(200)
  await result(api.url, "CancelTask", { id })
  expect(await exited).toBe(0)

  const portless = [1, 2].map(() =>
    spawnNode([...command, "serve", "--demo", "--store", store, "--role", "worker"])
  )
  for (const each of portless) onTestFinished(() => each.stop())
  for (const each of portless) expect((await each.printed(/.*working\n/s))[0]).toBe("Demo is working\n")
})
