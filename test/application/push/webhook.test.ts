import { expect, test } from "vitest"
import { afterAppend, claimed, progressed } from "../../../src/domain/push/webhook.ts"

const day = 86_400_000
const timing = { leaseMillis: 15_000, retryForMillis: day }
const at = (now, generation = 5) => ({ id: "task", contextId: "context", generation, now })
const cursor = (generation) => ({ generation, version: generation })
const [due] = afterAppend([], { taskId: "task", id: "hook", cursor: cursor(0) }, at(0))

const attemptTimes = (jitter, retryAfterMillis) => {
  const times = []
  for (let webhook = due; webhook.gaveUpAt === null;) {
    const task = at(webhook.dueAt)
    times.push(task.now)
    webhook = progressed(
      claimed(webhook, "node", task, timing),
      { cursor: cursor(0), outcome: { error: "down", jitter, retryAfterMillis } },
      task,
      timing
    )
  }
  return times
}

test("waits double up to five minutes, jitter takes up to half off, and the last attempt is after a day", () => {
  expect(attemptTimes(1).slice(0, 5)).toEqual([0, 500, 1_500, 3_500, 7_500])
  expect(attemptTimes(0).slice(0, 3)).toEqual([0, 250, 750])
  const times = attemptTimes(1)
  expect(times[21] - times[20]).toBe(300_000)
  expect(times.at(-1)).toBe(day)
})

test("a wait that the webhook asks for counts from the backoff up to an hour", () => {
  expect(attemptTimes(1, 1_500).slice(0, 4)).toEqual([0, 1_500, 3_000, 5_000])
  expect(attemptTimes(1, -1).slice(0, 2)).toEqual([0, 500])
  expect(attemptTimes(1, Infinity)).toHaveLength(25)
})

test("progress starts the day anew", () => {
  const failing = { ...due, holder: "node", failures: 200, failingSince: 0 }
  const after = progressed(
    failing,
    { cursor: cursor(1), outcome: { error: "down", jitter: 1 } },
    at(day),
    timing
  )
  expect(after).toMatchObject({ failures: 1, failingSince: day, dueAt: day + 500, gaveUpAt: null })
})

test("an append and the end of a delivery leave the webhook due in either order", () => {
  const held = claimed(due, "node", at(0), timing)
  const finish = (webhook, task) =>
    progressed(webhook, { cursor: cursor(5), outcome: "stopped" }, task, timing)
  const append = (webhook) => afterAppend([webhook], undefined, at(1, 6))[0]
  expect(finish(held, at(1)).dueAt).toBeNull()
  expect(append(finish(held, at(1))).dueAt).toBe(1)
  expect(finish(append(held), at(1, 6)).dueAt).toBe(1)
})

test("a held webhook can be claimed only once its hold has run out", () => {
  const held = claimed(due, "first", at(0), timing)
  expect(claimed(held, "second", at(14_999), timing).holder).toBe("first")
  expect(claimed(held, "second", at(15_000), timing).holder).toBe("second")
})
