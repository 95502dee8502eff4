import { createHash } from "node:crypto"
import { expect, test } from "vitest"
import { run } from "../../support/process.ts"
import { emptyStore, liveStore } from "./support.ts"

test("a commit of a newer format is no damage, and its chain is still checked", async () => {
  const store = await liveStore("sqlite")
  const id = await store.send("steps 2 1")
  const commits = await store.sql("SELECT version, body FROM a2a_commits ORDER BY version")
  let hash = ""
  for (const [index, commit] of commits.entries()) {
    const body = index === 1 ? commit.body.replace('"format":2', '"format":99') : commit.body
    hash = createHash("sha256")
      .update(hash + body)
      .digest("hex")
    await store.sql(
      `UPDATE a2a_commits SET body = '${body}', hash = '${hash}' WHERE version = ${commit.version}`
    )
  }
  const kinds = async () =>
    (await store.damaged()).flatMap(({ findings }) => findings.map(({ kind }) => kind))
  expect(await kinds()).toEqual(["newer", "rewritten"])
  await store.sql(`UPDATE a2a_tasks SET hash = '${hash}'`)

  const cli = (...args) => run([...args, "--store", store.url])
  const results = await Promise.all([cli("audit"), cli("rebuild"), cli("log", id)])
  expect(results.map(({ code }) => code)).toEqual([0, 1, 1])
  expect(results[0].stdout).toContain("Audited 1 task: no damage; 1 written by a newer version")
  for (const { stdout, stderr } of results) {
    expect(stdout + stderr).toContain("written by a newer version")
    expect(stdout + stderr).not.toMatch(/damaged|backup/)
  }
  const lines = await store.exported()
  expect(lines.join()).not.toContain("damage")
  await expect((await emptyStore("sqlite")).imported(lines)).rejects.toThrow("written by a newer version")

  await store.sql(`UPDATE a2a_commits SET body = body || ' ' WHERE version = ${commits.at(-1).version}`)
  expect(await kinds()).toEqual(["altered"])
})
