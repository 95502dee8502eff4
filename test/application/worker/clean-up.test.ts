import { Effect, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { purge } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"
import { raise, styles } from "./styles.ts"
import { begin, play, playCrashed, sharedStore } from "./support.ts"

describe.each(styles)("the clean-up of %s", (_, agentOf) => {
  /** Books a flight and a hotel, and then does `last`. */
  const trip = (undone, last, details) =>
    agentOf(function* (turn, tools) {
      const { call } = tools
      for (const name of ["flight", "hotel"])
        yield turn.step(
          name,
          call(() => `${name} 1`),
          { compensate: call((value) => undone.push(value)) }
        )
      yield* last(turn, tools)
    }, details)

  it.each([
    ["FAILED", (turn) => turn.fail("No car")],
    [
      "FAILED",
      (turn, { call }) =>
        turn.step(
          "car",
          call(() => raise(new Error("No car")))
        )
    ],
    [
      "FAILED",
      (turn, { call }) =>
        turn.step(
          "car",
          call(() => new Map())
        )
    ],
    ["REJECTED", (turn) => turn.reject("No car")],
    ["CANCELED", (turn) => turn.cancel()]
  ])("undoes its steps, latest first, when the task is %s", async (expected, end) => {
    const undone = []
    const { state } = await play(
      trip(undone, function* (...tools) {
        yield end(...tools)
      })
    )
    expect([state, undone]).toEqual([expected, ["hotel 1", "flight 1"]])
  })

  it("undoes nothing when the task completes", async () => {
    const undone = []
    expect([(await play(trip(undone, function* () {}))).state, undone]).toEqual(["COMPLETED", []])
  })

  it("undoes the steps of earlier turns too, with their values in their own type", async () => {
    const undone = []
    const agent = agentOf(function* (turn, { call }) {
      const compensate = call((at) => undone.push(`${turn.text} ${at.getTime()}`))
      yield turn.step(
        "hold",
        call(() => new Date(turn.text.length)),
        { schema: Schema.Date, compensate }
      )
      yield turn.text === "go" ? turn.ask("And?") : turn.fail("No")
    })
    await play(agent, { messages: ["go", "more"] })
    expect(undone).toEqual(["more 4", "go 2"])
  })

  it("records each compensation once and in order, wherever it is crashed", async () => {
    const failing = trip([], function* (turn) {
      yield turn.fail("No car")
    })
    for (const { logged } of await playCrashed(failing))
      expect(logged("StepRecorded").map(({ name }) => name.split(":").at(-1))).toEqual([
        "flight",
        "hotel",
        "hotel",
        "flight"
      ])
  })

  const paying = (undone, millis, options = {}) =>
    agentOf(function* (turn, { code, call, pause, now }) {
      const pay = code(function* () {
        yield pause(millis)
        return "paid"
      })
      const compensate = call((value) => undone.push({ value, at: now() }))
      yield turn.step("pay", pay, { ...options, compensate })
    })

  it("lets a running step finish first, and gives up waiting after settleMillis", async () => {
    const undone = []
    for (const millis of [4_000, 60_000])
      await play(paying(undone, millis), { cancelAt: 2, limits: { settleMillis: 5_000 } })
    expect(undone.map(({ value }) => value)).toEqual(["paid", undefined])
    expect(undone[1].at).toBeLessThan(10_000)
  })

  it("undoes a step without its value if a crash hid how it ended", async () => {
    const undone = []
    await play(paying(undone, 4_000), { crashAt: [2], cancelAt: 2 })
    expect(undone).toMatchObject([{ value: undefined }])
  })

  it("undoes a step that timed out, but not one that plainly failed", async () => {
    const undone = []
    const { state } = await play(paying(undone, 4_000, { timeout: 1_000 }))
    expect([state, undone.length]).toEqual(["FAILED", 1])
    await play(
      agentOf(function* (turn, { call }) {
        yield turn.step(
          "pay",
          call(() => raise(new Error("Declined"))),
          { compensate: call(() => undone.push(1)) }
        )
      })
    )
    expect(undone).toHaveLength(1)
  })

  const stubborn = (undone, failures, compensateRetry) =>
    trip(undone, function* (turn, { call, now }) {
      const compensate = call((_, context) => {
        undone.push(`car at ${now()}`)
        if (context.try <= failures) throw new Error("The desk is shut")
      })
      yield turn.step(
        "car",
        call(() => {}),
        { compensate, compensateRetry }
      )
      yield turn.fail("No")
    })

  it("retries a compensation before it goes on to the next", async () => {
    const undone = []
    const { logged } = await play(stubborn(undone, 2))
    expect(undone).toEqual(["car at 0", "car at 1000", "car at 3000", "hotel 1", "flight 1"])
    expect(logged("CleanedUp")).toEqual([{ type: "CleanedUp" }])
  })

  it.each([
    [undefined, 21],
    [{ times: 1 }, 2]
  ])("gives up on one that keeps failing, says so, and does the rest", async (retry, tries) => {
    const undone = []
    const { logged, text } = await play(stubborn(undone, Infinity, retry))
    expect([undone.slice(tries), text]).toEqual([["hotel 1", "flight 1"], "No"])
    expect(logged("CleanedUp")).toMatchObject([{ gaveUp: ["car"] }])
  })

  it("lets onCancel see a payment that was under way", async () => {
    const seen = []
    const agent = agentOf(
      function* (turn, { code, pause, call }) {
        yield turn.step(
          "look",
          call(() => {})
        )
        const pay = code(function* () {
          yield pause(1_000)
          return "paid"
        })
        yield turn.step("pay", pay)
      },
      { onCancel: (steps) => seen.push(steps.map(({ name, value }) => [name, value])) }
    )
    expect((await play(agent, { cancelAt: 2 })).state).toBe("CANCELED")
    expect(seen).toEqual([
      [
        ["look", undefined],
        ["pay", "paid"]
      ]
    ])
  })

  it("is done by another node when the first is gone, and keeps the task from being purged until then", async () => {
    const done = []
    const store = await sharedStore()
    const start = (node, options) => {
      const waiting = function* (turn) {
        yield turn.question("sure", "Sure?")
      }
      return startEngine(trip(done, waiting, { onCancel: () => done.push(`onCancel on ${node}`) }), {
        store,
        ...options
      })
    }
    const first = await start("A")
    const { task } = await first.run(first.engine.send("go"))
    await first.runtime.dispose()

    const api = await start("B", { role: "api" })
    await api.run(api.engine.cancel({ id: task.id }))
    const purged = async () => (await api.run(Effect.delay(purge({ tasks: 0 }), 2))).tasks
    expect([await purged(), done]).toEqual([0, []])

    await start("C")
    await expect.poll(purged).toBe(1)
    expect(done).toEqual(["hotel 1", "flight 1", "onCancel on C"])
  })

  it("does not begin a step's work once the task has ended", async () => {
    const done = []
    const node = await startEngine(
      agentOf(function* (turn, { call, all }) {
        const compensate = call((value) => done.push(`undo ${value}`))
        yield all([
          turn.step(
            "pay",
            call(() => done.push("pay")),
            { compensate }
          ),
          turn.fail("No")
        ])
      })
    )
    await begin(node)
    await expect.poll(() => done).toEqual(["undo undefined"])
  })
})

it("does not undo a promise that has timed out while it is still at work", async () => {
  const [, [, agentOf]] = styles
  const done = []
  const agent = agentOf(function* (turn, { pause }) {
    const pay = () => pause(4_000).then(() => done.push("pay"))
    yield turn.step("pay", pay, { timeout: 1_000, compensate: () => done.push("undo") })
  })
  await play(agent)
  expect(done).toEqual(["pay", "undo"])
})

it("keeps an Effect turn's scope open for its compensations", async () => {
  const [[, agentOf]] = styles
  const done = []
  const note = (what) => Effect.sync(() => done.push(what))
  const node = await startEngine(
    agentOf(function* (turn) {
      yield Effect.acquireRelease(note("open"), () => note("close"))
      yield turn.step("pay", Effect.void, { compensate: () => note("undo") })
      yield turn.fail("No")
    })
  )
  await begin(node)
  await expect.poll(() => done).toEqual(["open", "undo", "close"])
})
