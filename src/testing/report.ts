/** What both kits answer with. It needs no test framework: assert `report.passed`, and print `report.summary`. */
import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"

/** The result of one check. */
export interface Verdict {
  readonly check: string
  /** A check that did not apply is `skipped`, which is not a pass. */
  readonly outcome: "passed" | "failed" | "skipped"
  readonly reason: string
}

/** The results of all of a kit's checks. */
export interface Report {
  /** No check failed, and at least one passed. */
  readonly passed: boolean
  readonly verdicts: ReadonlyArray<Verdict>
  /** One line for each verdict. */
  readonly summary: string
}

export class Violation extends Data.TaggedError("Violation")<{ readonly message: string }> {}

/** A check does not apply, for this reason. */
export class Skipped extends Data.TaggedError("Skipped")<{ readonly message: string }> {}

export const reportOf = (verdicts: ReadonlyArray<Verdict>): Report => {
  const graded = verdicts.filter(({ outcome }) => outcome !== "skipped")
  const lines = verdicts.map(({ check, outcome, reason }) => `${outcome.padEnd(7)} ${check}: ${reason}`)
  return {
    passed: graded.length > 0 && graded.every(({ outcome }) => outcome === "passed"),
    verdicts,
    summary: [...lines, ...(graded.length === 0 ? ["failed  nothing was graded"] : [])].join("\n")
  }
}

/** `attempt` succeeds with why the check holds, and fails in any way if it does not. */
export const verdictOf = <R>(
  check: string,
  attempt: Effect.Effect<string, unknown, R>
): Effect.Effect<Verdict, never, R> =>
  Effect.matchCause(attempt, {
    onSuccess: (reason) => ({ check, outcome: "passed", reason }),
    onFailure: (cause) => {
      const error = Cause.squash(cause)
      if (error instanceof Skipped) return { check, outcome: "skipped", reason: error.message }
      return { check, outcome: "failed", reason: error instanceof Violation ? error.message : String(error) }
    }
  })
