/** The order of outcomes, in the shapes that have tripped durable runtimes. `replay.test.ts` tries many more. */
import { Effect, Layer } from "effect"
import { describe, expect, it } from "vitest"
import { TaskStore, textOf } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"
import { raise, styles } from "./styles.ts"
import { answersOf, begin, play, playCrashed, sharedStore } from "./support.ts"

const taking = (turn, { code, pause }, name, millis, done = () => name) =>
  turn.step(
    name,
    code(function* (context) {
      yield pause(millis)
      return done(context)
    })
  )

describe.each(styles)("%s", (_, agentOf) => {
  it("meets its steps' outcomes in the same order when it wakes, however its joins are nested", async () => {
    const orders = []
    await play(
      agentOf(function* (turn, tools) {
        const order = []
        const chain = tools.code(function* (name, millis) {
          order.push(yield taking(turn, tools, `${name}1`, millis))
          order.push(yield taking(turn, tools, `${name}2`, millis))
        })
        yield tools.all([
          tools.all([chain("a", 70), chain("b", 20)]),
          tools.all([chain("c", 30), chain("d", 9)])
        ])
        orders.push(order.join())
        yield turn.sleep("night", "1 day")
      })
    )
    expect(orders).toEqual(Array(2).fill("d1,d2,b1,c1,b2,c2,a1,a2"))
  })

  /** Notes each run's winner of a race, in which the faster side does `between` between its two steps. */
  const racing = (winners, between) =>
    agentOf(function* (turn, tools) {
      const { code, call, race } = tools
      const twoLegs = code(function* () {
        yield turn.step(
          "first leg",
          call(() => {})
        )
        yield* between(turn)
        return yield turn.step(
          "second leg",
          call(() => "two legs")
        )
      })
      const slow = code(function* () {
        yield turn.waitFor("slow")
        return "slow"
      })
      const winner = yield race([twoLegs(), turn.step("slow", slow, { compensate: call(() => {}) })])
      winners.add(winner)
      yield turn.status("Raced")
      yield turn.waitFor("end")
      yield turn.complete("Done")
    })

  it("keeps a race's winner when that writes more than may be in flight between its steps", async () => {
    const winners = new Set()
    const writing = racing(winners, function* (turn) {
      for (let rows = 0; rows < 200; rows++) yield turn.append("log", { data: rows })
    })
    const signals = ["slow", "end"].map((name, index) => ({ name, after: 1_000 * (index + 1) }))
    await playCrashed(writing, { signals })
    expect([...winners]).toEqual(["two legs"])
  })

  it("keeps a race's winner when that reads the store between its steps", async () => {
    const store = await sharedStore()
    const slowLists = Layer.effect(
      TaskStore,
      TaskStore.useSync((tasks) => ({ ...tasks, list: (query) => Effect.delay(tasks.list(query), 5) }))
    )
    const winners = new Set()
    const reading = racing(winners, function* (turn) {
      yield turn.earlierTasks()
    })
    const { engine, run } = await startEngine(reading, { store: Layer.provideMerge(slowLists, store) })
    const id = await begin({ engine, run })
    const said = () => expect.poll(async () => textOf(await run(engine.get({ id }))), { interval: 10 })
    await said().toBe("Raced")
    await run(engine.signal(id, "slow"))
    await expect
      .poll(() => run(TaskStore.use((tasks) => tasks.commits(id, 0, 100))).then(JSON.stringify))
      .toContain("Suspended")
    await run(engine.signal(id, "end"))
    await said().toBe("Done")
    expect([...winners]).toEqual(["two legs"])
  })

  it("runs no inner step twice when the step around them is tried again, at any depth", async () => {
    const ran = []
    const { text } = await play(
      agentOf(function* (turn, tools) {
        const { code, all } = tools
        const leaf = (name, millis, failures = 0) =>
          taking(turn, tools, name, millis, (context) => {
            ran.push(name)
            return context.try > failures ? name : raise(new Error("down"))
          })
        const middle = code(function* () {
          return (yield leaf("deep", 50)) + (yield leaf("deeper", 50))
        })
        const outer = code(function* () {
          return String(yield all([leaf("flaky", 10, 2), leaf("slow", 40), turn.step("middle", middle)]))
        })
        return yield turn.step("outer", outer, { retry: { times: 2 } })
      })
    )
    expect([text, ran]).toEqual([
      "flaky,slow,deepdeeper",
      ["flaky", "flaky", "flaky", "slow", "deep", "deeper"]
    ])
  })

  it("does not start an inner step anew because a wait beside it ran out", async () => {
    let starts = 0
    const { text } = await play(
      agentOf(function* (turn, { code, all, pause }) {
        const pay = code(function* () {
          starts++
          yield pause(50)
          return "paid"
        })
        const outer = code(function* () {
          return String(yield all([turn.step("pay", pay), turn.waitFor("ok", { timeout: 20 })]))
        })
        return yield turn.step("outer", outer, { retry: { times: 1 } })
      }),
      { signals: [{ name: "ok", value: "ok", after: 30 }] }
    )
    expect([text, starts]).toEqual(["paid,ok", 1])
  })
})

describe("an Effect agent's race", () => {
  const [[, agentOf]] = styles
  const step = (turn, name, millis) => turn.step(name, Effect.as(Effect.sleep(millis), name))

  /** The winners that the first run and the one after a sleep see. */
  const winners = async (race) => {
    const seen = []
    await play(
      agentOf(function* (turn) {
        seen.push(yield race(turn))
        yield turn.sleep("night", "1 day")
      })
    )
    return seen
  }

  it("has the same winner although that yields on its way, as forks and queues do", async () => {
    const undoable = { compensate: () => Effect.void }
    const race = (turn) =>
      Effect.raceFirst(
        Effect.tap(step(turn, "fast", 10), () => Effect.repeat(Effect.yieldNow, { times: 5 })),
        turn.step("slow", Effect.as(Effect.sleep(50), "slow"), undoable)
      ).pipe(Effect.tap(() => step(turn, "next", 100)))
    expect(await winners(race)).toEqual(["fast", "fast"])
  })

  it("has the same winner although a loser is slow to stop", async () => {
    const lingering = Effect.onInterrupt(Effect.never, () => Effect.sleep(100))
    const race = (turn) =>
      Effect.raceFirst(
        Effect.raceFirst(step(turn, "first", 10), turn.step("loser", lingering)),
        step(turn, "second", 50)
      )
    expect(await winners(race)).toEqual(["first", "first"])
  })

  it("lets a loser take steps of its own while it stops", async () => {
    const tidy = (turn) => Effect.onInterrupt(Effect.never, () => step(turn, "tidy", 10))
    const race = (turn) => Effect.raceFirst(step(turn, "first", 10), turn.step("loser", tidy(turn)))
    expect(await winners(race)).toEqual(["first", "first"])
  })

  it("interrupts its loser inside a step too", async () => {
    const agent = agentOf(function* (turn) {
      let loser = "running"
      const never = Effect.onInterrupt(Effect.never, () => Effect.sync(() => (loser = "stopped")))
      const race = Effect.raceFirst(turn.step("loser", never), step(turn, "first", 10))
      return yield turn.step(
        "outer",
        Effect.map(Effect.andThen(race, Effect.sleep(10)), () => loser)
      )
    })
    expect((await play(agent)).text).toBe("stopped")
  })

  it("is not held up by a fiber that never rests", async () => {
    const agent = agentOf(function* (turn) {
      return yield Effect.raceFirst(
        turn.step("quick", Effect.succeed("quick")),
        Effect.forever(Effect.yieldNow)
      )
    })
    expect(await answersOf(agent)).toEqual(["quick"])
  })
})
