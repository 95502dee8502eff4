import { writeFileSync } from "node:fs"
import { join } from "node:path"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import { Effect, Layer, Logger, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { expect, it } from "vitest"
import { Agent, StoreError, TaskStore, textOf, userMessage, Wakeups } from "../../../src/index.ts"
import { agent } from "../../../src/promise.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { onAppClient } from "../../support/app-client.ts"
import { describeStores, freshStore, query, sqlKinds } from "../../support/databases.ts"
import { startEngine } from "../../support/engine.ts"
import { root, scratch, serve } from "../../support/process.ts"
import { message, result } from "../../support/rpc.ts"

const described = { name: "Bank", description: "", onCrash: "resume" }
const soon = (text) => ({ message: userMessage(text), configuration: { returnImmediately: true } })

const openBank = async (kind) => {
  const url = await freshStore(kind)
  await query(url, "CREATE TABLE entries (amount INTEGER)")
  const entries = async () => (await query(url, "SELECT amount FROM entries")).map(({ amount }) => amount)
  return {
    url: kind === "sqlite" ? `${url}?shared=true` : url,
    entries,
    insert: `INSERT INTO entries VALUES (${kind === "postgres" ? "$1" : "?"})`
  }
}

const withLog = async (served, store) => {
  const logged = []
  const logger = Logger.make((entry) => logged.push(Logger.formatSimple.log(entry)))
  return { ...(await startEngine(served, { store, logger })), logged }
}

describeStores(sqlKinds, (kind) => {
  it("commits an Effect agent's writes with the step, and rolls back those of a try that fails", async () => {
    const { url, entries } = await openBank(kind)
    const bank = Agent.make({
      ...described,
      run: Effect.fn(function* (turn) {
        const sql = yield* SqlClient
        const book = (context) =>
          Effect.andThen(
            sql`INSERT INTO entries VALUES (${context.try})`,
            context.try < 3 ? Effect.fail("no") : Effect.succeed("booked")
          )
        yield* turn.artifact("answer", yield* turn.transaction("book", book, { retry: { times: 5 } }))
      })
    })
    const { engine, run } = await startEngine(bank, { store: onAppClient(kind, url) })
    expect(textOf(await run(engine.send("go")))).toBe("booked")
    expect(await entries()).toEqual([3])
  })

  it("gives an async agent a query function, which ends with the transaction", async () => {
    const { url, entries, insert } = await openBank(kind)
    const bank = agent({
      ...described,
      run: async (turn) => {
        let leaked
        const rows = await turn.transaction("book", async ({ query }) => {
          await (leaked = query)(insert, [40])
          return query("SELECT amount FROM entries")
        })
        const broken = await turn.transaction("typo", ({ query }) => query("SELEKT")).catch(() => "caught")
        return [
          JSON.stringify(rows),
          broken,
          await leaked(insert, [1]).catch(({ message }) => message)
        ].join()
      }
    })
    const { engine, run } = await startEngine(bank, { store: storeFromUrl(url) })
    const answer = textOf(await run(engine.send("go")))
    expect(answer).toBe('[{"amount":40}],caught,The transaction has ended')
    expect(await entries()).toEqual([40])
  })

  it("writes once when the commit's answer is lost, whether or not it landed", async () => {
    const { url, entries, insert } = await openBank(kind)
    const doubt = new StoreError({ kind: "in-doubt", message: "cut off" })
    let fate
    const lying = Layer.effect(
      TaskStore,
      TaskStore.useSync((store) => ({
        ...store,
        exclusively: (taskId, effect) => {
          const now = fate
          fate = undefined
          if (now === "landed") return Effect.andThen(store.exclusively(taskId, effect), doubt)
          return store.exclusively(taskId, now === "lost" ? Effect.andThen(effect, doubt) : effect)
        }
      }))
    )
    const bank = agent({
      ...described,
      run: (turn) =>
        turn.transaction("book", ({ query }) => query(insert, [turn.text.length]).then(() => "booked"))
    })
    const { engine, run } = await startEngine(bank, { store: Layer.provideMerge(lying, storeFromUrl(url)) })
    for (const text of ["lost", "landed"]) {
      fate = text
      expect((await run(engine.send(text))).task.status.state).toBe("TASK_STATE_COMPLETED")
    }
    expect(await entries()).toEqual([4, 6])
  })

  it("writes nothing for a task that another node has canceled", async () => {
    const { url, entries, insert } = await openBank(kind)
    const [begun, canceled] = [Promise.withResolvers(), Promise.withResolvers()]
    const outcome = Promise.withResolvers()
    const bank = agent({
      ...described,
      run: async (turn) => {
        begun.resolve()
        await canceled.promise
        await turn
          .transaction("book", ({ query }) => query(insert, [1]))
          .then(outcome.resolve, outcome.resolve)
      }
    })
    const deaf = Layer.merge(
      storeFromUrl(url),
      Layer.succeed(Wakeups, { announce: () => {}, hints: Stream.never, pollMillis: 1e6 })
    )
    const worker = await startEngine(bank, { store: deaf })
    const other = await startEngine(bank, { store: storeFromUrl(url), role: "api" })
    const { task } = await worker.run(worker.engine.send(soon("go")))
    await begun.promise
    await other.run(other.engine.cancel({ id: task.id }))
    canceled.resolve()
    expect(await outcome.promise).toMatchObject({ name: "AbortError" })
    expect(await entries()).toEqual([])
  })

  it("refuses an ordinary step inside the app's transaction at once, whatever catches it", async () => {
    const { url, entries } = await openBank(kind)
    const bank = Agent.make({
      ...described,
      run: (turn) =>
        SqlClient.use((sql) =>
          sql.withTransaction(turn.step("book", sql`INSERT INTO entries VALUES (1)`))
        ).pipe(Effect.ignoreCause)
    })
    const { engine, run, logged } = await withLog(bank, onAppClient(kind, url))
    expect((await run(engine.send("go"))).task.status.state).toBe("TASK_STATE_FAILED")
    expect(logged.join()).toContain("use turn.transaction")
    expect(await entries()).toEqual([])
  })

  it("books each entry once, though its process is killed inside a transaction and right after one", async () => {
    const { url, entries, insert } = await openBank(kind)
    const module = join(scratch(), "bank.mjs")
    writeFileSync(
      module,
      `import { agent } from ${JSON.stringify(join(root, process.env.LEDGER_TEST_BUILT ? "dist/promise.js" : "src/promise.ts"))}
       const die = () => process.kill(process.pid, "SIGKILL")
       export default agent({ ...${JSON.stringify(described)}, run: async (turn) => {
         for (const amount of [1, 2, 3]) {
           await turn.transaction("book-" + amount, async ({ query }) => {
             await query(${JSON.stringify(insert)}, [amount])
             if (amount === 2 && turn.attempt === 1) die()
           })
           if (amount === 2 && turn.attempt === 2) die()
         }
       } })`
    )
    const start = () => serve([module, "--store", url, "--lease", "300ms"])
    const first = await start()
    await result(first.url, "SendMessage", { message: message("go") }).catch(() => {})
    await first.exited
    expect(await entries()).toEqual([1])
    await (
      await start()
    ).exited
    await start()
    await expect.poll(entries).toEqual([1, 2, 3])
  })
})

it.each([
  [
    "on a store that is no database",
    () => undefined,
    (turn) => turn.transaction("t", Effect.void),
    "needs a SQL store"
  ],
  [
    "with a step inside it",
    storeFromUrl,
    (turn) => turn.transaction("t", turn.step("s", Effect.void)),
    "is inside a database transaction"
  ],
  [
    "with a wait inside it",
    storeFromUrl,
    (turn) => turn.transaction("t", turn.sleep("s", 1)),
    "is inside a database transaction"
  ],
  [
    "with output inside it",
    storeFromUrl,
    (turn) => turn.transaction("t", turn.append("a", "x")),
    "writes output"
  ],
  [
    "whose value cannot be stored",
    storeFromUrl,
    (turn) => turn.transaction("t", Effect.succeed(new Map())),
    "value is a Map"
  ],
  [
    "on another client than the store's",
    (url) => Layer.merge(storeFromUrl(url), SqliteClient.layer({ filename: ":memory:" })),
    (turn) => turn.transaction("t", Effect.void),
    "layerFromClient"
  ]
])("refuses a transaction %s", async (_, storeOf, use, reason) => {
  const bank = Agent.make({ ...described, run: (turn) => Effect.ignoreCause(use(turn)) })
  const { engine, run, logged } = await withLog(bank, storeOf(await freshStore("sqlite")))
  expect((await run(engine.send("go"))).task.status.state).toBe("TASK_STATE_FAILED")
  expect(logged.join()).toContain(reason)
})
