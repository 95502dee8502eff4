import { expect, it } from "vitest"
import { Timeline } from "../../../src/application/inspector/timeline.ts"
import { decide } from "../../../src/domain/task/decide.ts"
import { evolve } from "../../../src/domain/task/evolve.ts"
import { initial } from "../../../src/domain/task/fold.ts"
import { message } from "../../support/rpc.ts"

const scope = { agent: "A", tenant: "", owner: "" }
const policy = (onCrash = "resume") => ({ onCrash, earlierVersions: [], maxAttempts: 5 })

const accept = { type: "Accept", scope, message: message("go"), request: {} }
const open = { ...accept, message: message("go"), opening: { contextId: "c" } }
const claim = { type: "Claim", worker: "w", policy: policy() }
const release = (reason, onCrash) => ({ type: "Release", reason, policy: policy(onCrash) })
const emit = (emission) => ({ type: "Emit", emission })
const step = (name, millis) => emit({ type: "Record", event: { type: "StepRecorded", name, millis } })
const report = (state, park) => emit({ type: "Report", state: `TASK_STATE_${state}`, park })

/** Takes commands by their times, and gives each span as `label from-to`. */
const spansOf = (commands) => {
  const timeline = new Timeline()
  let fold = initial("t")
  for (const [at, command] of Object.entries(commands)) {
    const events = decide(
      fold,
      { ...command, claim: fold.claim?.id },
      new Date(Number(at)).toISOString()
    ).success
    for (const event of events) timeline.take(event, Number(at), (fold = evolve(fold, event)))
  }
  return timeline.near(fold.version).map(({ label, from, to = "" }) => `${label} ${from}-${to}`)
}

it("dates a crash from the worker's last event to the next claim", () => {
  expect(
    spansOf({
      0: open,
      1: claim,
      50: step("a", 40),
      400: release("crash"),
      450: claim,
      500: step("b", 45),
      510: report("COMPLETED")
    })
  ).toEqual(["Turn 1 0-510", "Attempt 1 1-50", "a 10-50", "Crash 50-450", "Attempt 2 450-510", "b 455-500"])
})

it("shows the crash of an agent that does not resume, and none where an agent fails", () => {
  expect(spansOf({ 0: open, 1: claim, 90: release("crash", "fail") })).toEqual([
    "Turn 1 0-90",
    "Attempt 1 1-1",
    "Crash 1-90"
  ])
  expect(spansOf({ 0: open, 1: claim, 90: report("FAILED") })).toEqual(["Turn 1 0-90", "Attempt 1 1-90"])
})

it("shows queues, hand-overs and waits, and leaves open what goes on", () => {
  expect(
    spansOf({
      0: open,
      30: claim,
      40: release("handover"),
      50: claim,
      60: report("INPUT_REQUIRED"),
      100: accept,
      101: claim,
      110: report("AUTH_REQUIRED", true)
    })
  ).toEqual([
    "Turn 1 0-60",
    "Queued 0-30",
    "Attempt 1 30-40",
    "Handed over 40-50",
    "Attempt 1 50-60",
    "Waiting for input 60-100",
    "Turn 2 100-110",
    "Attempt 1 101-110",
    "Waiting for credentials 110-"
  ])
})

it("ends a wait when the task is canceled", () => {
  const spans = spansOf({ 0: open, 1: claim, 5: report("INPUT_REQUIRED"), 70: { type: "Cancel" } })
  expect(spans.at(-1)).toBe("Waiting for input 5-70")
})

it("shows retries, waits, signals and suspensions, and the clean-up after a cancel", () => {
  const record = (event) => emit({ type: "Record", event })
  const wait = (kind, name, dueAt) => emit({ type: "StartWait", wait: { id: kind, kind, name, dueAt } })
  const error = { name: "Error", message: "Busy" }
  expect(
    spansOf({
      0: open,
      1: claim,
      2: record({ type: "StepStarted", name: "pay", undo: "compensate" }),
      9: record({ type: "StepFailed", name: "pay", millis: 6, try: 1, error }),
      10: wait("retry", "pay", new Date(20).toISOString()),
      20: emit({ type: "Elapse" }),
      30: step("pay", 9),
      31: wait("signal", "settled"),
      32: emit({ type: "Suspend", waits: ["signal"], through: 0, shown: 0 }),
      50: { type: "Signal", signal: { name: "settled" }, by: "app", maxPending: 1 },
      51: claim,
      52: wait("sleep", "night"),
      53: emit({ type: "Suspend", waits: ["sleep"], through: 0, shown: 0 }),
      70: { type: "Cancel" },
      71: claim,
      80: { ...step("clean-up:compensate:1:pay", 8), isCleanUp: true },
      81: { ...record({ type: "CleanedUp", gaveUp: ["book"] }), isCleanUp: true }
    })
  ).toEqual([
    "Turn 1 0-70",
    "Attempt 1 1-32",
    "pay 3-9",
    "Before retrying pay 10-20",
    "pay 21-30",
    "Wait for settled 31-50",
    "Suspended 32-51",
    "Signal settled 50-50",
    "Attempt 1 51-53",
    "Sleep night 52-70",
    "Suspended 53-70",
    "Clean-up 71-81",
    "compensate pay 72-80",
    "Clean-up gave up 81-81"
  ])
})
