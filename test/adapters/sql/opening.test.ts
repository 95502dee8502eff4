import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { freePort } from "../../support/database-servers.ts"
import { describeStores, freshStore, query, serverKinds, sqlKinds } from "../../support/databases.ts"
import { run as runCommand, scratch } from "../../support/process.ts"
import { open, refusalOf } from "./support.ts"

const tablesIn = async (kind, url) => {
  const text = {
    sqlite: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    postgres: "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
    mysql: "SHOW TABLES"
  }[kind]
  return (await query(url, text)).map((row) => Object.values(row)[0]).sort()
}

describeStores(sqlKinds, (kind) => {
  test("nodes that start together all find whole tables", async () => {
    const url = await freshStore(kind)
    await Promise.all(
      Array.from({ length: 6 }, async () => {
        const { run, given, next } = await open(url)
        await run(given(next("task", 0)))
      })
    )
    expect(await query(url, "SELECT id FROM a2a_tasks")).toHaveLength(6)
    expect(await query(url, "SELECT * FROM a2a_migrations")).toHaveLength(1)
  })

  test("a migration that was cut off halfway is finished", async () => {
    const url = await freshStore(kind)
    await open(url)
    const whole = await tablesIn(kind, url)
    for (const text of ["DELETE FROM a2a_migrations", "DROP TABLE a2a_keys"]) await query(url, text)
    await open(url)
    expect(await tablesIn(kind, url)).toEqual(whole)
  })

  test("a table that has been lost is not quietly made anew", async () => {
    const url = await freshStore(kind)
    await open(url)
    await query(url, "DROP TABLE a2a_commits")
    expect(await refusalOf(storeFromUrl(url))).toContain("a2a_commits is missing")
  })

  test("a format that is two ahead is refused", async () => {
    const url = await freshStore(kind)
    await open(url)
    await query(url, "INSERT INTO a2a_migrations VALUES (4)")
    expect(await refusalOf(storeFromUrl(url))).toMatch(/format 4.*upgrade/)
  })

  test("someone else's table of the same name is refused, and nothing is made", async () => {
    const url = await freshStore(kind)
    await query(url, "CREATE TABLE a2a_tasks (title TEXT)")
    expect(await refusalOf(storeFromUrl(url))).toContain("choose another table prefix")
    expect(await tablesIn(kind, url)).toEqual(["a2a_tasks"])
  })

  test.each(["read", "write"])("%s access makes no tables", async (access) => {
    const url = await freshStore(kind)
    expect(await tablesIn(kind, url)).toEqual([])
    expect(await refusalOf(storeFromUrl(url, { access }))).toContain("no a2a-ledger tables")
    expect(await tablesIn(kind, url)).toEqual([])
  })

  test("a prefix that is not a plain name is refused", async () => {
    const layer = storeFromUrl(await freshStore(kind), { tablePrefix: "a; DROP" })
    expect(await refusalOf(layer)).toContain("table prefix")
  })
})

describeStores(serverKinds, (kind) => {
  test("stores with different prefixes share a database and nothing else", async () => {
    const url = await freshStore(kind)
    const [one, other] = [await open(url), await open(url, { tablePrefix: "x".repeat(30) })]
    await one.run(one.given(one.next("task", 0)))
    expect((await other.run(other.store.versions([one.id("task")]))).size).toBe(0)
  })

  test("a failure to connect names its cause and never the password", async () => {
    const url = Object.assign(new URL(await freshStore(kind)), { username: "stranger", password: "hunter2" })
    const closed = Object.assign(new URL(url), { port: await freePort() })
    for (const [given, cause] of [
      [url.href, /stranger|authentication/],
      [closed.href, /ECONNREFUSED/],
      [url.href.replace("hunter2", "hunter2/x"), /percent-encode/],
      [url.href.replace("hunter2", "12/hunter2"), /percent-encode/],
      [url.href.replace("hunter2", "#hunter2"), /percent-encode/],
      [url.href.replace(kind, "oracle"), /A store is/]
    ]) {
      const message = await refusalOf(storeFromUrl(given))
      expect(message).toMatch(cause)
      expect(message).not.toContain("hunter2")
    }
  })
})

describeStores(["postgres"], (kind) => {
  test("a database that cannot hold all text is refused", async () => {
    const url = await freshStore(kind)
    const latin = new URL(url)
    const name = (latin.pathname += "_latin").slice(1)
    await query(url, `CREATE DATABASE ${name} TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'`)
    onTestFinished(() => query(url, `DROP DATABASE ${name} WITH (FORCE)`))
    expect(await refusalOf(storeFromUrl(latin.href))).toContain("LATIN1")
  })
})

test("a file that is no database, or another program's, is refused untouched", async () => {
  const folder = scratch()
  const [notes, foreign] = [join(folder, "notes.txt"), join(folder, "foreign.db")]
  writeFileSync(notes, "Not a database.\n".repeat(100))
  await query(`sqlite:${foreign}`, "CREATE TABLE recipes (name TEXT)")
  for (const [file, cause] of [
    [notes, "not a database"],
    [foreign, "other program's"]
  ]) {
    const before = readFileSync(file)
    expect(await refusalOf(storeFromUrl(`sqlite:${file}`))).toContain(cause)
    expect(readFileSync(file).equals(before)).toBe(true)
  }
})

test("a missing driver is one line that says what to install", async () => {
  const hook = join(scratch(), "hide-driver.mjs")
  writeFileSync(
    hook,
    `import { registerHooks } from "node:module"
    registerHooks({ resolve: (name, context, next) =>
      next(name, name.startsWith("@effect/sql-pg") ? { ...context, parentURL: import.meta.url } : context) })`
  )
  const { code, stderr } = await runCommand(["serve", "--demo", "--store", "postgres://127.0.0.1/none"], {
    env: { NODE_OPTIONS: `--import ${hook}` }
  })
  expect(stderr).toMatch(/^a2a-ledger: .*npm install @effect\/sql-pg@[\d.]+\n$/)
  expect(code).toBe(1)
})
