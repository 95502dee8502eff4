import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import { camelToSnake, snakeToCamel } from "effect/String"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import * as Sqlite from "../../../src/sqlite.ts"
import { onAppClient } from "../../support/app-client.ts"
import { describeStores, freshStore, query, serverKinds, sqlKinds } from "../../support/databases.ts"
import { startEngine } from "../../support/engine.ts"
import { answerOf } from "../../support/rpc.ts"
import { openLayer } from "./support.ts"

describeStores(sqlKinds, (kind) => {
  test("the store lives beside an app's tables, whatever the app's client does to names", async () => {
    const url = await freshStore(kind)
    await query(url, "CREATE TABLE orders (order_id INTEGER)")
    await query(url, "INSERT INTO orders VALUES (7)")
    const store = onAppClient(kind, url, {
      transformResultNames: snakeToCamel,
      transformQueryNames: camelToSnake
    })
    const { engine, run } = await startEngine(demo, { store })
    await run(engine.send("hello"))
    expect((await run(engine.list({ includeArtifacts: true }))).tasks.map(answerOf)).toEqual(["hello"])
    expect(await run(SqlClient.use((sql) => sql`SELECT order_id FROM orders`))).toEqual([{ orderId: 7 }])
  })
})

describeStores(serverKinds, (kind) => {
  test("a caller's own transaction neither hides commits from the store nor takes them back", async () => {
    const { run, given, next, log } = await openLayer(onAppClient(kind, await freshStore(kind)))
    const sql = await run(SqlClient)
    const seen = await run(
      Effect.gen(function* () {
        if (kind === "postgres") yield* sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`
        yield* sql`SELECT COUNT(*) FROM a2a_commits`
        yield* Effect.promise(() => run(given(next("task", 0))))
        yield* given(next("task", 2))
        return yield* Effect.fail(yield* log("task"))
      }).pipe(sql.withTransaction, Effect.flip)
    )
    expect(seen).toHaveLength(2)
    expect(await run(log("task"))).toEqual(seen)
  })

  test("a connection goes back to the app with the settings that it came with", async () => {
    const { run, store, id, next, log } = await openLayer(
      onAppClient(kind, await freshStore(kind), { maxConnections: 1 })
    )
    const sql = await run(SqlClient)
    const [change, settings] = {
      postgres: [sql`SET lock_timeout = 77000`, sql`SELECT name, setting FROM pg_settings`],
      mysql: [
        sql`SET wait_timeout = 77, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'`.unprepared,
        sql`SELECT @@wait_timeout, @@net_write_timeout, @@innodb_lock_wait_timeout, @@sql_mode`
      ]
    }[kind]
    const before = await run(Effect.andThen(change, settings))
    const append = next("task", 0, {}, `"\\\\'); --"`)
    await run(store.append([append]))
    await run(store.exclusively(id("task"), Effect.void))
    await run(Effect.exit(store.exclusively(id("task"), Effect.die("rolled back"))))
    expect(await run(settings)).toEqual(before)
    expect(await run(log("task"))).toEqual([append.commit])
  })
})

test("on SQLite's one connection, a call inside the app's transaction fails instead of hanging", async () => {
  const store = Layer.provideMerge(
    Sqlite.layerFromClient({ queryTimeout: "1 second" }),
    SqliteClient.layer({ filename: ":memory:" })
  )
  const { run, failureOf, log } = await openLayer(store)
  const sql = await run(SqlClient)
  expect(await failureOf(sql.withTransaction(log("task")))).toMatchObject({ kind: "unavailable" })
  expect(await run(log("task"))).toEqual([])
})

describeStores(["postgres"], (kind) => {
  test("a commit larger than the app's client can receive is still read back", async () => {
    const { run, given, next, log } = await openLayer(
      onAppClient(kind, await freshStore(kind), { maxMessageSize: 2 ** 16 })
    )
    const append = next("task", 0, {}, JSON.stringify("😀".repeat(50_000)))
    await run(given(append))
    expect(await run(log("task"))).toEqual([append.commit])
  })
})
