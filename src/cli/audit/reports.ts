/** A walk as one small report for each batch, which is all that has to pass between threads. */
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { Verdict } from "../../application/audit/finding.ts"
import type { TaskFilter, WalkOptions } from "../../application/audit/walk.ts"

export const Report = Schema.Struct({
  /** Also those that the filter left out. */
  passed: Schema.Int,
  tasks: Schema.Int,
  damaged: Schema.Int,
  lines: Schema.Array(Schema.String)
})
export type Report = typeof Report.Type

export const reportsOf = <A extends Verdict, E, R>(
  input: TaskFilter & { readonly json: boolean },
  walk: (options: WalkOptions) => Stream.Stream<ReadonlyArray<A>, E, R>,
  linesOf: (verdict: A) => ReadonlyArray<string>
): Stream.Stream<Report, E, R> => {
  let passed = 0
  return Stream.map(walk({ ...input, onProgress: (tasks) => (passed = tasks) }), (verdicts) => {
    const damaged = verdicts.filter(({ findings }) => findings.length > 0)
    const lines = damaged.flatMap((verdict) => (input.json ? JSON.stringify(verdict) : linesOf(verdict)))
    return { passed, tasks: verdicts.length, damaged: damaged.length, lines }
  })
}
