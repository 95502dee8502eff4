/** The samples in fixtures/format-1/interrupted are databases of release 0.1, left in the middle of their work. */
import { chmodSync, copyFileSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Layer from "effect/Layer"
import { expect, onTestFinished, test } from "vitest"
import { Archive } from "../../../src/audit.ts"
import { failedPushes, Leases, userMessage } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { liveStore, openStore } from "../../application/audit/support.ts"
import { sendRequest } from "../../application/push/support.ts"
import clerk from "../../fixtures/format-1/interrupted/agent.ts"
import { describeStores, freshStore, query, sqlKinds } from "../../support/databases.ts"
import { command, run, scratch, spawnNode } from "../../support/process.ts"
import { answerOf } from "../../support/rpc.ts"
import { eventually, grantAsSupabase, open, openToWeb, refusalOf, startRelay } from "./support.ts"

const fixture = (name) => join(import.meta.dirname, "../../fixtures/format-1/interrupted", name)
const fileOf = (url) => url.slice("sqlite:".length)

const sample = async (kind, prepare = async () => {}) => {
  const url = await freshStore(kind)
  await prepare(url)
  if (kind === "sqlite") copyFileSync(fixture("ledger.sqlite"), fileOf(url))
  if (kind === "postgres") await query(url, readFileSync(fixture("postgres.sql"), "utf8"))
  if (kind === "mysql") {
    const [{ version }] = await query(url, "SELECT VERSION() AS version")
    const collation = version.includes("MariaDB") ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin"
    const dump = readFileSync(fixture("mariadb.sql"), "utf8").replaceAll("utf8mb4_nopad_bin", collation)
    await query(`${url}?multipleStatements=true`, dump)
  }
  return url
}

/** Every column with its type, and every index. */
const schemaOf = async (kind, url) => {
  const text = {
    sqlite: `SELECT s.name AS owner, c.name, c.type, c."notnull" FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c
      WHERE s.sql IS NOT NULL`,
    postgres: `
      SELECT relname, attname, atttypid, attnotnull, attcollation FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
      WHERE relname LIKE 'a2a%' AND attnum > 0`,
    mysql: `
      SELECT table_name, column_name, column_type, is_nullable, collation_name FROM information_schema.columns
      WHERE table_schema = DATABASE() UNION ALL
      SELECT table_name, column_name, index_name, '', '' FROM information_schema.statistics WHERE table_schema = DATABASE()`
  }[kind]
  return (await query(url, text)).map((row) => Object.values(row).join(" ")).sort()
}

const formatOf = async (url) =>
  Number((await query(url, "SELECT MAX(migration_id) AS id FROM a2a_migrations"))[0].id)

/** By context, in which the samples say what became of each task. */
const rowsOf = async (store) => {
  const rows = await store.run(Archive.use((archive) => archive.browse({ limit: 100 })))
  return Object.fromEntries(rows.map((row) => [row.contextId, row]))
}

const expectSound = async (url) => {
  const store = openStore(url, { access: "read" })
  expect(await store.damaged()).toEqual([])
  expect(await rowsOf(store)).toMatchObject({
    crashed: { resumeVersion: "1", crashes: 1 },
    "handed-over": { resumeVersion: "1", crashes: undefined },
    queued: { resumeVersion: undefined, crashes: undefined },
    running: { worker: expect.any(String), resumeVersion: undefined }
  })
  return store
}

/** An engine whose notifications stay in the process: the samples' webhooks name a port that is no longer theirs. */
const startNode = async (kind, url) => {
  const posts = []
  const send = ({ url, headers, body }) =>
    Effect.sync(() => void posts.push({ path: url.pathname, headers, body }))
  const push = { keys: ["k".repeat(32)], sender: { vet: () => Effect.void, send } }
  const node = await liveStore(kind, { agent: clerk, url, push, lease: "300 millis" })
  const lastPostTo = (path) => posts.findLast((post) => post.path === path)
  const delivered = (path) =>
    eventually(() => expect(lastPostTo(path).body).toContain("TASK_STATE_COMPLETED"))
  return { ...node, lastPostTo, delivered }
}

/** Starts a node, and kills it as it is about to run a statement that holds `text`. */
const killAt = async (kind, url, text) => {
  const serve = (flags, store) => {
    const node = spawnNode([...flags, ...command, "serve", "--demo", "--port", "0", "--store", store])
    onTestFinished(() => node.stop())
    return node
  }
  let node
  if (kind === "sqlite") {
    const hook = join(scratch(), "kill.mjs")
    writeFileSync(
      hook,
      `import { DatabaseSync } from "node:sqlite"
      const { prepare } = DatabaseSync.prototype
      DatabaseSync.prototype.prepare = function (statement) {
        if (statement.includes(${JSON.stringify(text)})) process.kill(process.pid, "SIGKILL")
        return prepare.call(this, statement)
      }`
    )
    node = serve(["--import", hook], url)
  } else {
    const relay = await startRelay(url)
    relay.onRequest = (request) => (request.includes(text) ? (void node.stop(), "drop") : undefined)
    node = serve([], `${relay.url}?ssl=false`)
  }
  await node.exited
  expect(node.child.signalCode, node.output.stderr).toBe("SIGKILL")
}

const leaseUntil = (url, time) => query(url, `UPDATE a2a_workers SET expires_at = ${time}`)

describeStores(sqlKinds, (kind) => {
  test("format 1 is read as it is, and reads the same once it is migrated", async () => {
    const url = await sample(kind)
    const schema = await schemaOf(kind, url)
    const before = await expectSound(url)
    const lines = await before.exported({ withPush: true })
    expect(await before.collect(failedPushes)).toEqual([])
    expect(await before.run(Leases.use(({ stranded }) => stranded({ dueBy: Date.now(), limit: 9 })))).toEqual(
      []
    )
    expect(await refusalOf(storeFromUrl(url, { access: "write" }))).toMatch(/format 1: start a node/)
    expect(await schemaOf(kind, url)).toEqual(schema)

    await Promise.all(Array.from({ length: 4 }, () => open(url)))
    expect(await formatOf(url)).toBe(2)
    expect(await (await expectSound(url)).exported({ withPush: true })).toEqual(lines)
    const fresh = await freshStore(kind)
    await open(fresh)
    expect(await schemaOf(kind, url)).toEqual(await schemaOf(kind, fresh))
  })

  test("a node goes on with all that 0.1 had in hand", async () => {
    const node = await startNode(kind, await sample(kind))
    const rows = await rowsOf(node)
    const answer = async (name) => answerOf(await node.run(node.engine.get({ id: rows[name].id })))
    for (const name of ["running", "crashed", "handed-over"])
      await eventually(async () => expect(await answer(name)).toBe(`before ${name}`))
    await eventually(async () => expect(await answer("queued")).toBe("after queued"))
    await node.send({ message: { ...userMessage("this one"), taskId: rows.parked.id } })
    expect(await answer("parked")).toBe("after this one")

    const message = { ...userMessage("keyed"), messageId: "keyed", contextId: "keyed" }
    const serviceParameters = { "idempotency-key": "order-0000000001" }
    expect(await node.send({ message }, { serviceParameters })).toBe(rows.keyed.id)
    for (const path of ["/keyed", "/running"]) {
      await node.delivered(path)
      expect(Object.values(node.lastPostTo(path).headers)).toContain("sample-token")
    }
    expect(await node.damaged()).toEqual([])
  })

  test("a migration that is killed at each stage leaves a store that is read, and is finished by the next", async () => {
    const url = await sample(kind)
    for (const statement of ["ADD COLUMN crashes", "SET resume_version", "a2a_migrations (migration_id)"]) {
      await killAt(kind, url, statement)
      expect(await formatOf(url)).toBe(1)
      await expectSound(url)
    }
    await open(url)
    expect(await formatOf(url)).toBe(2)
    await expectSound(url)
  })

  test("a lease that 0.1 renews stops the migration, and one that a crash has left is waited out", async () => {
    const url = await sample(kind)
    const schema = await schemaOf(kind, url)
    const whileWaiting = (action) =>
      Layer.provide(
        storeFromUrl(url),
        Logger.layer([
          Logger.make(({ message }) => String(message).includes("waiting for the lease") && action())
        ])
      )
    await leaseUntil(url, Date.now() + 3_600_000)
    expect(await refusalOf(storeFromUrl(url))).toMatch(/live for another \d+ s: stop every 0.1 node/)
    await leaseUntil(url, Date.now() + 40_000)
    const renewed = whileWaiting(() => leaseUntil(url, Date.now() + 50_000))
    expect(await refusalOf(renewed)).toMatch(/0.1 is renewing its lease: stop every 0.1 node/)
    expect(await schemaOf(kind, url)).toEqual(schema)

    const end = Date.now() + 500
    await leaseUntil(url, end)
    await open(url)
    expect(Date.now()).toBeGreaterThanOrEqual(end)
    expect(await formatOf(url)).toBe(2)
  })

  test("a node keeps working, and starts, beside a schema that is one format ahead", async () => {
    const url = await freshStore(kind)
    const work = async (node, name) => {
      const request = sendRequest(name, { url: `https://hook.example/${name}` })
      const options = { serviceParameters: { "idempotency-key": name.padEnd(16, "-") } }
      expect(await node.send(request, options)).toBe(await node.send(request, options))
      await node.delivered(`/${name}`)
      expect(await node.damaged()).toEqual([])
    }
    const running = await startNode(kind, url)
    await work(running, "before")
    for (const table of ["tasks", "commits", "snapshots", "keys", "webhooks", "workers"])
      await query(url, `ALTER TABLE a2a_${table} ADD COLUMN novelty TEXT`)
    await query(url, "INSERT INTO a2a_migrations VALUES (3)")
    await work(running, "during")
    await running.stop()
    await work(await startNode(kind, url), "after")
    expect(await formatOf(url)).toBe(3)
  })
})

describeStores(["postgres"], (kind) => {
  test("the migration stays in the store's schema when another has come first on the search path", async () => {
    const url = await sample(kind)
    await query(url, "CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    await open(url)
    await expectSound(url)
    expect(await query(url, "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'a2a%'")).toEqual(
      [{ schemaname: "public" }]
    )
  })

  test("the migration closes the tables to a host's web roles", async () => {
    const url = await sample(kind, grantAsSupabase)
    expect(await openToWeb(url)).toContain("a2a_commits")
    await open(url)
    expect(await openToWeb(url)).toEqual([])
  })
})

test("the commands that read leave a file of format 1 as it is, and its migration closes it to others", async () => {
  const url = await sample("sqlite")
  chmodSync(fileOf(url), 0o644)
  const [{ id }] = await query(url, "SELECT id FROM a2a_tasks WHERE context_id = 'crashed'")
  for (const args of [["audit"], ["tasks"], ["log", id], ["purge", "--older-than", "1d", "--dry-run"]])
    expect(await run([...args, "--store", url])).toMatchObject({ code: 0 })
  expect(readFileSync(fileOf(url)).equals(readFileSync(fixture("ledger.sqlite")))).toBe(true)
  await open(url)
  for (const ending of ["", "-wal", "-shm"]) expect(statSync(fileOf(url) + ending).mode & 0o777).toBe(0o600)
})
