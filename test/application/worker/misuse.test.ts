import { Schema } from "effect"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import { failureClassOf } from "../../../src/index.ts"
import { raise, styles } from "./styles.ts"
import { play, playCrashed } from "./support.ts"

const circular = {}
circular.self = circular

describe.each(styles)("misuse by %s", (_, agentOf) => {
  const expectMisuse = async (misuse, reason, details) => {
    let hasFallenBack = false
    const { task, state, logged } = await play(
      agentOf(function* (turn, tools) {
        const step = (name, value, options) =>
          turn.step(
            name,
            tools.call(() => value),
            options
          )
        try {
          yield* misuse(step, turn, tools)
        } catch {
          yield turn.step(
            "fallback",
            tools.call(() => (hasFallenBack = true))
          )
        }
        return "Done"
      }, details)
    )
    expect([state, failureClassOf(task.status), hasFallenBack]).toEqual(["FAILED", "internal", false])
    expect(logged("TurnFailed")[0].error.message).toContain(reason)
    expect(JSON.stringify(task)).not.toContain("charge")
  }

  it.each([
    [
      "a Date",
      { paid: [new Date(0)] },
      undefined,
      '"charge" returned what cannot be stored: value.paid.0 is a Date'
    ],
    ["a Map", new Map(), undefined, "value is a Map"],
    ["NaN", { total: Number.NaN }, undefined, "value.total is NaN"],
    ["a bigint", [1n], undefined, "value.0 is a bigint"],
    ["a value that holds itself", circular, undefined, "holds itself"],
    ["a value that its Effect Schema refuses", "1", Schema.Finite, "cannot be stored"],
    ["a value that its Zod schema refuses", { id: 1 }, z.object({ id: z.string() }), "value.id"],
    ["a timeout that is no duration", 1, { timeout: "soon" }, "must be milliseconds"],
    ["a retry without times", 1, { retry: 3 }, "retry.times"],
    ["a factor that is no number", 1, { retry: { times: 1, delay: 1, factor: Number.NaN } }, "retry.factor"]
  ])("cannot be caught: a step with %s", (_, value, options, reason) =>
    expectMisuse(function* (step) {
      yield step("charge", value, options)
    }, reason)
  )

  it("cannot be caught: a loop that uses a name again", () =>
    expectMisuse(function* (step) {
      for (const amount of [1, 2]) yield step("charge", amount)
    }, '"charge" is used twice in one turn: in a loop, put the count in the name'))

  it("cannot be caught: compensate on an inner step", () =>
    expectMisuse(function* (step, turn, { code, call }) {
      const inner = code(function* () {
        yield step("charge", 1, { compensate: call(() => {}) })
      })
      yield turn.step("outer", inner, { retry: { times: 3 } })
    }, "give compensate to the outermost step"))

  it.each([
    ["sleep", (_, turn) => turn.sleep("charge", 1)],
    ["waitFor", (_, turn) => turn.waitFor("charge")],
    ["question", (_, turn) => turn.question("charge", "?")],
    ["a retry's delay", (step) => step("charge", 1, { retry: { times: 1, delay: 1 } })],
    ["compensate", (step, _, { call }) => step("charge", 1, { compensate: call(() => {}) })]
  ])("cannot be caught: %s in an agent that does not resume", (_, use) =>
    expectMisuse(
      function* (...tools) {
        yield use(...tools)
      },
      'onCrash: "resume"',
      { onCrash: "fail" }
    )
  )

  it.each([
    ["until an invalid Date", new Date("never"), "invalid Date"],
    ["without a time", undefined, "give a name, and then a duration or a Date"],
    ["until a date in text", "2030-01-01T09:00:00Z", "unless a Date, must be milliseconds"],
    ["of a month", "1 month", "in units up to weeks"]
  ])("cannot be caught: a sleep %s", (_, until, reason) =>
    expectMisuse(function* (_, turn) {
      yield turn.sleep("charge", until)
    }, reason)
  )

  class Declined extends Error {}

  const branching = (onDeclined, otherwise, errors) =>
    agentOf(function* (turn, tools) {
      try {
        yield turn.step(
          "charge",
          tools.call(() => raise(new Declined())),
          { errors }
        )
      } catch (error) {
        yield (error instanceof Declined ? onDeclined : otherwise)(turn, tools)
      }
      yield turn.sleep("later", "1 day")
      return "Done"
    })
  const release = (turn, { call }) =>
    turn.step(
      "release",
      call(() => {})
    )
  const ask = (turn) => turn.question("card", "Another card?")
  const messages = ["go", "yes"]

  it.each([
    [
      "a step",
      "another step",
      release,
      (turn, { call }) =>
        turn.step(
          "ship",
          call(() => {})
        )
    ],
    ["a step", "a wait", release, (turn) => turn.sleep("pause", 1)],
    ["a step", "an ending", release, (turn) => turn.complete("Shipped")],
    ["a question", "a step", ask, release]
  ])("is a replay that leaves %s for %s, over an undeclared class", async (_, __, onDeclined, otherwise) => {
    const { state, logged } = await play(branching(onDeclined, otherwise), { messages })
    expect([state, logged("StepRecorded").length]).toEqual(["FAILED", onDeclined === release ? 1 : 0])
    expect(logged("TurnFailed")[0].error.message).toContain("Declined: name that class in its `errors`")
  })

  it("is not one whose class is declared, or that does not stray", async () => {
    for (const agent of [branching(ask, release, [Declined]), branching(release, release)])
      for (const { state } of await playCrashed(agent, { messages })) expect(state).toBe("COMPLETED")
  })
})
