import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { nodeFlags, run, scratch, spawnNode } from "../../support/process.ts"
import { liveStore } from "./support.ts"

const jsonLines = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))

const setUp = async () => {
  const store = await liveStore("sqlite")
  const cwd = scratch()
  return { store, cwd, cli: (args, input) => run(args, { cwd, input, env: { A2A_STORE: store.url } }) }
}

test("log and replay show a task, and its content cannot steer a terminal", async () => {
  const { store, cli } = await setUp()
  const text = "\u001b[2J\u009b1m\u202e\rhi\nTASK_STATE_FAILED"
  const id = await store.send(text)
  const [log, replay, json] = await Promise.all([
    cli(["log", id]),
    cli(["replay", id, "--at", "3"]),
    cli(["replay", id, "--at", "3", "--json"])
  ])
  expect(log.stdout.match(/TASK_STATE_[SWC]\w+/g)).toEqual([
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED"
  ])
  expect(replay.stdout.match(/^TASK_STATE_\w+/gm)).toEqual(["TASK_STATE_WORKING"])
  expect(JSON.parse(json.stdout)).toMatchObject({ id, artifacts: [{ parts: [{ text }] }] })
  for (const { stdout } of [log, replay, json])
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u)
})

test("audit exits with 1 and names the difference, in threads too, until a rebuild has mended it", async () => {
  const { store, cli } = await setUp()
  const ids = []
  while (new Set(ids.map((id) => id.slice(0, 13))).size < 4) ids.push(await store.send("hello"))
  await store.sql(`UPDATE a2a_tasks SET state = 'TASK_STATE_FAILED' WHERE id = '${ids.at(-1)}'`)
  const [text, json] = await Promise.all([
    cli(["audit"]),
    cli(["audit", "--json", "--threads", "2", "--query-timeout", "1m"])
  ])
  expect(text).toMatchObject({ code: 1, stderr: "" })
  expect(text.stdout).toContain(`${ids.at(-1)}  row  `)
  expect(text.stdout).toContain('row.state is "TASK_STATE_FAILED", expected "TASK_STATE_COMPLETED"')
  expect(jsonLines(json.stdout)).toEqual([
    {
      taskId: ids.at(-1),
      findings: [
        { kind: "row", path: "row.state", stored: "TASK_STATE_FAILED", expected: "TASK_STATE_COMPLETED" }
      ]
    },
    { audited: ids.length, damaged: 1 }
  ])
  expect(await cli(["rebuild"])).toMatchObject({ code: 0, stdout: expect.stringContaining("1 rebuilt") })
  expect(await cli(["audit"])).toMatchObject({ code: 0, stdout: `Audited ${ids.length} tasks: no damage\n` })
})

test("an inspection creates no database, and neither does an import of a missing file", async () => {
  const cwd = scratch()
  for (const { code, stderr } of await Promise.all([
    run(["audit"], { cwd }),
    run(["import", "none"], { cwd })
  ]))
    expect([code, stderr]).toEqual([1, expect.stringContaining("no such file")])
  expect(readdirSync(cwd)).toEqual([])
})

test("an import into a memory store, which would be lost, is refused", async () => {
  expect(await run(["import", "-", "--store", "memory"])).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("its server's alone")
  })
})

test("a receipt verifies against an export, also as Windows saves it, and the export imports", async () => {
  const { store, cwd, cli } = await setUp()
  const id = await store.send("hello")
  await Promise.all([cli(["keygen", "key.pem"]), cli(["export", "all.ndjson"])])
  expect(statSync(join(cwd, "key.pem")).mode & 0o077).toBe(0)
  const exported = readFileSync(join(cwd, "all.ndjson"), "utf8")
  const [receipt, again] = await Promise.all([
    cli(["receipt", id, "--signing-key", "key.pem"]),
    cli(["export", "all.ndjson"])
  ])
  expect([again.code, existsSync(join(cwd, "all.ndjson"))]).toEqual([1, true])
  writeFileSync(join(cwd, "receipt.jws"), receipt.stdout)
  const resaved = `\ufeff${exported.replaceAll("\n", "\r\n")}\r\n`
  const [verified, imported] = await Promise.all([
    cli(["verify", "-", "--receipt", "receipt.jws", "--public-key", "key.pem.pub"], resaved),
    cli(["import", "-", "--store", "sqlite:copy.db", "--json"], resaved)
  ])
  expect(verified).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${id} ended as TASK_STATE_COMPLETED`)
  })
  expect(JSON.parse(imported.stdout).tasks).toEqual({ imported: 1, present: 0 })
})

test.each([
  ["replay-to-audit", /Audit: the row differs from the log: row\.state .*\nAudit: no damage\n$/],
  ["usage-table", /{"tenant":"acme","tasks":2,"read":10,"written":20},{"tenant":"globex","tasks":1,/]
])("the example %s runs", async (name, expected) => {
  const { output, exited } = spawnNode([...nodeFlags, `examples/${name}.ts`])
  expect([await exited, output.stdout]).toEqual([0, expect.stringMatching(expected)])
})
