import { execFileSync } from "node:child_process"
import { chmodSync, readdirSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { storeFromUrl } from "../../../../src/wiring/stores.ts"
import { command, run, scratch } from "../../../support/process.ts"
import { open, refusalOf, serveWithTask } from "../support.ts"

const modesIn = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mode & 0o777]))

test("a new store, its side files and its export are their owner's alone, whatever the umask", async () => {
  const folder = scratch()
  const env = { NODE_OPTIONS: "--import data:text/javascript,process.umask(0)" }
  await serveWithTask("sqlite:x.db?mode=rwc", { cwd: folder, env })
  await run(["export", "x.ndjson", "--store", "sqlite:x.db"], { cwd: folder, env })
  expect(modesIn(folder)).toEqual({ "x.db": 0o600, "x.db-wal": 0o600, "x.db-shm": 0o600, "x.ndjson": 0o600 })
})

test("an empty file is closed to others as it becomes a store, and whom its owner then lets in stays in", async () => {
  const folder = scratch()
  const file = join(folder, "x.db")
  writeFileSync(file, "")
  chmodSync(file, 0o666)
  await open(`sqlite:${file}`)
  expect(modesIn(folder)).toEqual({ "x.db": 0o600, "x.db-wal": 0o600, "x.db-shm": 0o600 })
  chmodSync(file, 0o640)
  await open(`sqlite:${file}`)
  expect(modesIn(folder)["x.db"]).toBe(0o640)
})

test("a URL's mode is SQLite's, and any other parameter is refused by name", async () => {
  const folder = scratch()
  const url = `sqlite:${join(folder, "x.db")}`
  expect(await refusalOf(storeFromUrl(`${url}?mode=rw`))).toContain("no such file")
  expect(await refusalOf(storeFromUrl(`${url}?cache=shared`))).toContain('"cache" is not supported')
  expect(readdirSync(folder)).toEqual([])
  await open(`sqlite:file:${join(folder, "x.db")}`)
  const { store, next, failureOf } = await open(`${url}?mode=ro`)
  expect((await failureOf(store.append([next("task", 0)]))).message).toContain("readonly")
})

test("a file whose name holds the parameters is not left behind for a new one", async () => {
  const file = join(scratch(), "x.db?mode=rwc")
  writeFileSync(file, "")
  expect(await refusalOf(storeFromUrl(`sqlite:${file}`))).toContain("Rename it")
})

test("a store in a folder that cannot be written is audited", async () => {
  const folder = scratch()
  const url = `sqlite:${join(folder, "a #1 100%.db")}`
  await (await serveWithTask(url)).stop("SIGTERM")
  chmodSync(folder, 0o500)
  onTestFinished(() => chmodSync(folder, 0o700))
  // Root writes anywhere unless it gives that up.
  const asUser = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : []
  const [program, ...args] = [...asUser, process.execPath, ...command, "audit", "--store", url]
  expect(execFileSync(program, args, { encoding: "utf8" })).toContain("1 task")
  expect(readdirSync(folder)).toHaveLength(1)
})
