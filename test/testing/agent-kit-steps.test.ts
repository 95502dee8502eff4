/** What the agent kit makes of steps and waits. */
import { setTimeout } from "node:timers/promises"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { failureClassOf, textOf } from "../../src/index.ts"
import { checkAgent, noAnswer, noteEffect, runAgent } from "../../src/testing.ts"
import { raise, styles } from "../application/worker/styles.ts"

const defaults = { messages: ["go"], realTime: 0 }
const run = (agent, options = {}) => Effect.runPromise(runAgent(agent, { ...defaults, ...options }))
const check = (agent, options = {}) => Effect.runPromise(checkAgent(agent, { ...defaults, ...options }))
const named = ({ verdicts }, wanted) =>
  verdicts.flatMap(({ check, outcome }) => (outcome === wanted ? check : []))

class Declined extends Error {}

describe.each(styles)("the kit, with %s,", (_, agentOf) => {
  const refund = agentOf(function* (turn, { call, now }) {
    const act = (name, options) =>
      turn.step(
        name,
        call(() => noteEffect(name)),
        options
      )
    try {
      yield turn.question("approve", "Manager?", { timeout: "3 days" })
    } catch {
      yield turn.question("approve", "Director?")
    }
    yield turn.callback("settled")
    yield act("pay", { compensate: call(() => noteEffect("reverse")) })
    const reference = yield turn.waitFor("settled", { timeout: "1 hour" })
    yield turn.sleep("night", "30 days")
    yield act("remind")
    return `${reference} on day ${Math.floor(now() / 86_400_000)}`
  })
  const story = { messages: ["go", noAnswer, "yes"], signals: [{ name: "settled", value: "R1" }] }

  it("skips a month, lets a question time out, and calls back", async () => {
    const { task, effects } = await run(refund, story)
    expect([textOf(task), effects]).toEqual(["R1 on day 33", { pay: 1, remind: 1 }])
  })

  it("takes a date that is made from the real time for what it is", async () => {
    const tomorrow = agentOf(function* (turn, { now }) {
      yield turn.sleep("night", new Date(Date.now() + 86_400_000))
      return `day ${Math.round(now() / 86_400_000)}`
    })
    expect(textOf((await run(tomorrow)).task)).toBe("day 1")
  })

  it("runs the clean-up of a task that fails", async () => {
    const { task, effects } = await run(refund, { messages: ["go", "yes"] })
    expect([task.status.state, effects]).toEqual(["TASK_STATE_FAILED", { pay: 1, reverse: 1 }])
  })

  it("stops at a question that has no deadline and no answer", async () => {
    expect(textOf((await run(refund)).task.status.message)).toBe("Director?")
  })

  it("passes a sound agent on every check", async () => {
    const report = await check(refund, story)
    expect(named(report, "passed"), report.summary).toHaveLength(9)
  })

  it("says which signal a task was left waiting for", async () => {
    const waiting = agentOf(function* (turn) {
      yield turn.waitFor("paid")
    })
    await expect(run(waiting)).rejects.toThrow('left waiting for the signal "paid"')
  })

  it("takes a caller, a tenant and limits", async () => {
    const agent = agentOf(function* (turn, { pause }) {
      yield turn.status(`${turn.caller.subject} ${turn.caller.attributes.role} ${turn.tenant}`)
      yield pause("2 minutes")
    })
    const caller = { subject: "ann", attributes: { role: "clerk" } }
    const { task } = await run(agent, { caller, tenant: "acme", limits: { turnMillis: 60_000 } })
    expect([textOf(task.history[1]), failureClassOf(task.status)]).toEqual([
      "ann clerk acme",
      "budget-exhausted"
    ])
    await expect(run(agent, { caller: { ...caller, tenants: ["other"] }, tenant: "acme" })).rejects.toThrow(
      /tenant/i
    )
  })

  const act = (turn, { call }, name, work = () => name, options = {}) => turn.step(name, call(work), options)

  it("passes an agent whose race a crash may rightly give to the other side", async () => {
    const racing = agentOf(function* (turn, tools) {
      const taking = (name, millis) => turn.step(name, () => tools.pause(millis))
      const twoLegs = tools.code(function* () {
        yield taking("first leg", 600)
        yield taking("second leg", 600)
        return "two legs"
      })
      const winner = (yield tools.race([taking("direct", 1_000), twoLegs()])) ?? "direct"
      return yield act(turn, tools, `book ${winner}`, () => (noteEffect(winner), winner))
    })
    const report = await check(racing)
    expect([named(report, "failed"), named(report, "passed").at(-1)], report.summary).toEqual([[], "resumes"])
  })

  it.each([
    [
      "counts on the order in which its steps finish",
      function* (turn, tools) {
        let account
        const open = tools.code(function* () {
          account = { id: yield act(turn, tools, "open") }
        })
        const fund = tools.code(function* () {
          yield act(turn, tools, "fund")
          return account.id
        })
        yield tools.all([open(), fund()])
      },
      ["no defect"],
      "TypeError"
    ],
    [
      "has an effect outside its steps that its result does not show",
      function* (turn, tools) {
        yield tools.call(() => noteEffect("mail"))()
        yield act(turn, tools, "file")
      },
      ["effects once"],
      '"mail" happened 2 times, not 1'
    ],
    [
      "tests an error's class without declaring it",
      function* (turn, tools) {
        try {
          yield act(turn, tools, "charge", () => raise(new Declined()))
        } catch (error) {
          if (error instanceof Declined) yield act(turn, tools, "release")
        }
      },
      ["resumes"],
      'left out the step "release"'
    ],
    [
      "cannot undo a step whose value was lost",
      function* (turn, tools) {
        const compensate = tools.call((payment) => payment.length)
        yield act(turn, tools, "pay", () => "P1", { compensate, compensateRetry: { times: 1 } })
      },
      ["compensates"],
      '"pay" could not be undone: Cannot read properties of undefined'
    ],
    [
      "catches its own misuse",
      function* (turn, tools) {
        try {
          yield act(turn, tools, "now", () => new Date(0))
        } catch {
          return "Never mind"
        }
      },
      ["no defect"],
      "is a Date"
    ]
  ])("fails one that %s", async (_, body, failed, reason) => {
    const report = await check(agentOf(body))
    expect(named(report, "failed"), report.summary).toEqual(failed)
    expect(report.summary).toContain(reason)
  })
})

it("holds its clock for a step that takes real time, which would otherwise time out", async () => {
  const [, [, agentOf]] = styles
  const real = agentOf(function* (turn) {
    return yield turn.step("fetch", () => setTimeout(30, "page"), { timeout: "1 second" })
  })
  expect(textOf(await run(real, { realTime: "30 seconds" }))).toBe("page")
})
