import { Effect } from "effect"
import { expect, it } from "vitest"
import demo from "../../src/cli/serve/demo.ts"
import { Agent, textOf } from "../../src/index.ts"
import { checkAgent, runAgent } from "../../src/testing.ts"

const grade = (agent, messages = ["go"]) =>
  Effect.runPromise(checkAgent(agent, { messages, within: "1 minute", realTime: 20 }))
const named = ({ verdicts }, wanted) =>
  verdicts.filter(({ outcome }) => outcome === wanted).map(({ check }) => check)
const agentOf = (run, details = {}) => Agent.make({ name: "Broken", description: "", run, ...details })

it("runs a conversation on the test clock", async () => {
  const { task, events } = await Effect.runPromise(runAgent(demo, { messages: ["ask", "steps 2 60000"] }))
  expect(textOf(task)).toBe("step-0 step-1 ")
  expect(events.filter(({ type }) => type === "StepRecorded")).toMatchObject([
    { millis: 60_000 },
    { millis: 60_000 }
  ])
})

it.each([[["ask", "steps 3 1000"]], [["chunks 3 1000"]]])(
  "passes the demo agent on every check: %j",
  async (messages) => {
    const report = await grade(demo, messages)
    expect(named(report, "passed"), report.summary).toHaveLength(7)
    expect(report.passed).toBe(true)
  }
)

it("does not count a check that did not apply as a pass", async () => {
  const report = await grade(agentOf((turn) => turn.artifact("a", "x")))
  expect(named(report, "skipped")).toEqual([
    "honest failures",
    "canceled during work",
    "compensates",
    "effects once",
    "resumes"
  ])
})

it("fails a report that graded nothing", async () => {
  expect(await grade(demo, [])).toMatchObject({
    passed: false,
    summary: expect.stringContaining("nothing was graded")
  })
})

let counter = 0
const visited = {}
const pause = Effect.sleep("1 second")
const resume = { onCrash: "resume" }

it.each([
  ["never ends", agentOf(() => Effect.never), ["comes to rest"], "still working after 60 s"],
  [
    "completes after it has asked",
    agentOf((turn) => Effect.ensuring(turn.ask("?"), Effect.ignoreCause(turn.complete()))),
    ["legal transitions"],
    "turn.complete after"
  ],
  [
    "writes from a stray fiber",
    agentOf((turn) => Effect.forkDetach(Effect.andThen(pause, turn.append("a", "x")))),
    ["legal transitions"],
    "by returning"
  ],
  [
    "takes parking for a failure",
    agentOf((turn) => Effect.catchCause(turn.ask("?"), () => turn.fail("Oops"))),
    ["honest failures"],
    "after turn.ask"
  ],
  [
    "takes a cancel for a failure",
    agentOf((turn) => Effect.onInterrupt(pause, () => turn.fail("Oops"))),
    ["honest failures"],
    "being canceled"
  ],
  [
    "ignores a cancel",
    agentOf(() => Effect.uninterruptible(Effect.sleep("30 seconds"))),
    ["canceled during work"],
    "still running 5 s"
  ],
  [
    "cannot clean up what it never began",
    agentOf(() => Effect.void, { onCancel: () => Effect.die("no job") }),
    ["canceled before work", "no defect"],
    "no job"
  ],
  ["throws", agentOf(() => Effect.sync(() => JSON.parse("{"))), ["no defect"], "SyntaxError"],
  [
    "has a side effect outside its steps",
    agentOf(
      Effect.fn(function* (turn) {
        const visits = (visited[turn.taskId] = (visited[turn.taskId] ?? 0) + 1)
        yield* turn.step("wait", pause)
        yield* turn.artifact("a", `charged ${visits} times`)
      }),
      resume
    ),
    ["resumes"],
    "charged 2 times"
  ],
  [
    "names its steps anew each time",
    agentOf((turn) => Effect.andThen(turn.step(`pay-${counter++}`, Effect.void), pause), resume),
    ["resumes"],
    "under another name"
  ]
])("fails an agent that %s", async (_, agent, failed, reason) => {
  const report = await grade(agent)
  expect(named(report, "failed"), report.summary).toEqual(failed)
  expect(report).toMatchObject({ passed: false, summary: expect.stringContaining(reason) })
})
