import { expect, it } from "vitest"
import { nextStep, patienceMillis } from "../../../src/application/ledger/retry.ts"

const resend = (pause, tellCallers) => ({ action: "resend", pause, tellCallers })

it.each([
  // The error's kind, the group's size, whether it was in doubt, how long it has taken, and what follows.
  ["rejected", 2, false, 0, { action: "split" }],
  ["rejected", 2, true, 0, { action: "split" }],
  ["rejected", 1, false, 0, { action: "give-up" }],
  ["rejected", 1, true, 0, { action: "check-log" }],
  ["unavailable", 2, false, 0, { action: "decide-again" }],
  ["unavailable", 1, false, patienceMillis, { action: "decide-again" }],
  ["unavailable", 2, true, 0, resend(true, false)],
  ["unavailable", 2, true, patienceMillis, resend(true, true)],
  ["in-doubt", 2, false, 0, resend(false, false)],
  ["in-doubt", 2, false, patienceMillis, resend(true, true)],
  ["in-doubt", 1, true, patienceMillis - 1, resend(true, false)],
  ["in-doubt", 1, true, patienceMillis, resend(true, true)]
])("%s, of %i commits, in doubt: %s, after %i ms", (kind, size, isInDoubt, elapsedMillis, expected) => {
  expect(nextStep({ kind, size, isInDoubt, elapsedMillis })).toEqual(expected)
})
