import { expect, test } from "vitest"
import { storeFromUrl } from "../../../../src/wiring/stores.ts"
import { describeStores, freshStore, query } from "../../../support/databases.ts"
import { result } from "../../../support/rpc.ts"
import { grantAsSupabase, open, openToWeb, refusalOf, serveWithTask } from "../support.ts"

const schemasWithStore = async (url) =>
  (await query(url, "SELECT schemaname FROM pg_tables WHERE tablename = 'a2a_tasks' ORDER BY 1")).map(
    ({ schemaname }) => schemaname
  )

describeStores(["postgres"], (kind) => {
  test("a host's web roles can reach none of the tables, and the app's own stay open to them", async () => {
    const url = await freshStore(kind)
    await grantAsSupabase(url)
    await query(url, "CREATE TABLE recipes (name TEXT)")
    await serveWithTask(url)
    expect(await openToWeb(url)).toEqual(["recipes"])
    await expect(query(url, "SET ROLE anon; SELECT body FROM a2a_commits")).rejects.toThrow(
      "permission denied"
    )

    await query(url, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC, pg_monitor")
    await open(url)
    expect(await openToWeb(url)).toEqual(["recipes"])
    await query(url, "SET ROLE pg_monitor; SELECT body FROM a2a_commits")
  })

  test("a schema named as the role, created later, does not hide the store", async () => {
    const url = await freshStore(kind)
    const { task, stop } = await serveWithTask(url)
    await stop()
    await query(url, "CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    const restarted = await serveWithTask(url)
    expect(await result(restarted.url, "GetTask", { id: task.id })).toEqual(task)
    expect(await schemasWithStore(url)).toEqual(["public"])
  })

  test("a role that does not own the tables works with the grants that it has", async () => {
    const url = await freshStore(kind)
    await open(url)
    await query(
      url,
      "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO pg_monitor, PUBLIC"
    )
    const { run, given, next } = await open(`${url}?options=-c%20role%3Dpg_monitor`)
    await run(given(next("task", 0)))
  })

  test("a named schema is created, whatever its name and however many nodes start", async () => {
    const url = await freshStore(kind)
    const schema = `My "odd". $1 schema`
    const nodes = await Promise.all([1, 2, 3].map(() => open(`${url}?schema=${encodeURIComponent(schema)}`)))
    for (const { run, given, next } of nodes) await run(given(next("task", 0)))
    await open(`${url}?schema=staging`)
    expect(await schemasWithStore(url)).toEqual([schema, "staging"])
  })

  test.each([
    ["", "?schema=app", "public"],
    ["?schema=app", "", "app"]
  ])("a store made with '%s' and opened with '%s' is pointed out", async (first, second, schema) => {
    const url = await freshStore(kind)
    await open(url + first)
    expect(await refusalOf(storeFromUrl(url + second))).toContain(`is in the schema "${schema}"`)
    await open(`${url}?schema=${schema}`)
    expect(await schemasWithStore(url)).toEqual([schema])
  })
})
