import { Data, Effect, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import { Agent, TimedOut, TurnFailure } from "../../../src/index.ts"
import { raise, styles } from "./styles.ts"
import { answersOf, play, playCrashed } from "./support.ts"

class Declined extends Error {
  code = 51
}
class Busy extends Data.TaggedError("Busy") {}

describe.each(styles)("a step of %s", (_, agentOf) => {
  /** Gives when each try began, and how the step ended. */
  const retried = async (retry, errorOf = () => new Error("down")) => {
    const times = []
    const { text, logged } = await play(
      agentOf(function* (turn, { call, now }) {
        const work = call((context) => (times.push(now()), raise(errorOf(context.try))))
        try {
          yield turn.step("call", work, { retry })
        } catch (error) {
          return error.message
        }
      })
    )
    return { times, text, logged }
  }

  it.each([
    [{ times: 0 }, [0]],
    [{ times: 2 }, [0, 0, 0]],
    [{ times: 3, delay: "1 second" }, [0, 1_000, 3_000, 7_000]],
    [{ times: 3, delay: 100, factor: 10, maxDelay: "5 seconds" }, [0, 100, 1_100, 6_100]],
    [{ times: 2, delay: "40 minutes" }, [0, 2_400_000, 6_000_000]]
  ])("is retried by %j, with each try in the log", async (retry, expected) => {
    const { times, text, logged } = await retried(retry)
    expect([times, text]).toEqual([expected, "down"])
    expect(logged("StepFailed").map((failed) => failed.try)).toEqual(expected.map((_, index) => index + 1))
  })

  it("is not retried for an error that `while` turns down", async () => {
    const retry = { times: 9, while: ({ message }) => message === "busy" }
    const { times, text } = await retried(retry, (n) => new Error(n < 3 ? "busy" : "declined"))
    expect([times.length, text]).toEqual([3, "declined"])
  })

  it("is retried for a TurnFailure only if that is transient", async () => {
    const failure = (n) =>
      new TurnFailure({ failureClass: n < 2 ? "transient" : "policy-refusal", message: "no" })
    expect((await retried({ times: 9 }, failure)).times).toHaveLength(2)
  })

  it("gets no more tries for a crash", async () => {
    const failing = agentOf(function* (turn, { call }) {
      yield turn.step(
        "call",
        call(() => raise(new Error("down"))),
        { retry: { times: 2, delay: 500 } }
      )
    })
    for (const { logged } of await playCrashed(failing))
      expect(logged("StepFailed").map((failed) => failed.try)).toEqual([1, 2, 3])
  })

  it("times out try by try, with its signal aborted, and a late value counts for nothing", async () => {
    const signals = []
    const { text, logged } = await play(
      agentOf(function* (turn, { code, pause }) {
        const work = code(function* (context) {
          signals.push(context.signal)
          yield pause(context.try === 1 ? "40 seconds" : "20 seconds")
          return `try ${context.try}`
        })
        return yield turn.step("slow", work, { timeout: "30 seconds", retry: { times: 1 } })
      })
    )
    expect(text).toBe("try 2")
    expect(logged("StepFailed")).toMatchObject([{ millis: 30_000, error: { name: "TimedOut" } }])
    expect(signals[0].reason).toBeInstanceOf(TimedOut)
    expect(signals[1].aborted).toBe(false)
  })

  it("may be asked for again under its name after a timeout, as by a retry written by hand", async () => {
    const byHand = agentOf(function* (turn, { code, pause }) {
      const work = code(function* (context) {
        yield pause(context.try < 3 ? 5_000 : 10)
        return `try ${context.try}`
      })
      for (;;)
        try {
          return yield turn.step("slow", work, { timeout: 1_000 })
        } catch (error) {
          if (!(error instanceof TimedOut)) throw error
        }
    })
    expect(await answersOf(byHand)).toEqual(["try 3"])
  })

  it("has one key through retries and crashes, and another in each task, turn and step", async () => {
    const keys = []
    const keyed = agentOf(function* (turn, { call }) {
      for (const name of ["a", "b"]) {
        const work = call((context) => {
          keys.push({ owner: `${turn.taskId} ${turn.text} ${name}`, key: context.key })
          if (context.try === 1) throw new Error("again")
        })
        yield turn.step(name, work, { retry: { times: 1 } })
      }
      if (turn.text === "go") yield turn.ask("More?")
    })
    const plays = await playCrashed(keyed, { messages: ["go", "more"] })
    const count = (pick) => new Set(keys.map(pick)).size
    const counts = [
      count(({ owner }) => owner),
      count(({ key }) => key),
      count(({ owner, key }) => owner + key)
    ]
    expect(counts).toEqual(Array(3).fill(plays.length * 4))
  })

  /** What the code makes of a step's outcome, on the first run and on every replay. */
  const seenAs = (work, options, view) =>
    answersOf(
      agentOf(function* (turn, { call }) {
        let seen
        try {
          seen = view(yield turn.step("it", call(work), options))
        } catch (error) {
          seen = view(error)
        }
        yield turn.step(
          "later",
          call(() => {})
        )
        return JSON.stringify(seen)
      })
    )

  const at = new Date("2030-01-02T03:04:05.006Z")
  const dated = ({ at, all }) => [at.getTime(), all[0] instanceof Date]

  it.each([
    ["an Effect Schema", Schema.Struct({ at: Schema.Date, all: Schema.Array(Schema.Date) })],
    ["a Zod schema", z.object({ at: z.date(), all: z.array(z.date()) })]
  ])("keeps its Dates by %s, given alone or as an option", async (_, schema) => {
    for (const options of [schema, { schema }])
      expect(await seenAs(() => ({ at, all: [at] }), options, dated)).toEqual([`[${at.getTime()},true]`])
  })

  it("keeps a class and a bigint by an Effect Schema", async () => {
    class Money extends Schema.Class("Money")({ cents: Schema.BigInt }) {}
    const view = (money) => [money instanceof Money, String(money.cents)]
    expect(await seenAs(() => new Money({ cents: 2n ** 70n }), Money, view)).toEqual([
      `[true,"${2n ** 70n}"]`
    ])
  })

  it("gives its value as the log has it, on the first run too", async () => {
    const view = (value) => [value.list[1] === null, "gone" in value, Object.is(value.zero, 0)]
    const work = () => ({ list: [1, undefined], gone: undefined, zero: -0 })
    expect(await seenAs(work, undefined, view)).toEqual(["[true,false,true]"])
  })

  it.each([
    [Declined, () => new Declined("No funds"), '[true,"No funds",51,null]'],
    [Busy, () => new Busy({ message: "Later", code: 7 }), '[true,"Later",7,"Busy"]']
  ])("raises an error of a declared class as that class, with its fields", async (kind, make, expected) => {
    const view = (error) => [error instanceof kind, error.message, error.code, error._tag]
    expect(await seenAs(() => raise(make()), { errors: [kind] }, view)).toEqual([expected])
  })

  it("raises an undeclared error with its name, tag, fields and cause", async () => {
    const work = () => raise(new Busy({ message: "Later", code: 7, cause: new RangeError("full") }))
    const view = (error) => [error.name, error._tag, error.code, error.cause.message]
    expect(await seenAs(work, undefined, view)).toEqual(['["Busy","Busy",7,"full"]'])
  })

  it.each([["text"], [{ status: 503 }], [null]])("raises %j as it was thrown", async (thrown) => {
    const view = (error) => error
    expect(await seenAs(() => raise(thrown), undefined, view)).toEqual([JSON.stringify(thrown)])
  })
})

it("does not retry an Effect's defect, and replays it as one", async () => {
  const run = Effect.fn(function* (turn) {
    const dying = turn.step("die", Effect.die(new Error("bug")), { retry: { times: 3 } })
    const message = yield* Effect.catchDefect(dying, (defect) => Effect.succeed(defect.message))
    yield* turn.step("later", Effect.void)
    yield* turn.complete(message)
  })
  for (const { text, logged } of await playCrashed(
    Agent.make({ name: "A", description: "", onCrash: "resume", run })
  ))
    expect([text, logged("StepFailed").length]).toEqual(["bug", 1])
})
