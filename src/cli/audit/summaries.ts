/** A walk as one small summary for each batch, which is all that has to pass between threads. */
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { describeFinding, isDamage, type TaskAudit } from "../../application/audit/finding.ts"
import type { TaskFilter, WalkOptions } from "../../application/audit/walk.ts"

export const BatchSummary = Schema.Struct({
  /** The tasks that the walk went by, including those that the filter left out. */
  passed: Schema.Int,
  tasks: Schema.Int,
  damaged: Schema.Int,
  /** Written by a newer version, and sound as far as this one can tell. */
  newer: Schema.Int,
  lines: Schema.Array(Schema.String)
})
export type BatchSummary = typeof BatchSummary.Type

export const summariesOf = <A extends TaskAudit, E, R>(
  input: TaskFilter & { readonly json: boolean },
  walk: (options: WalkOptions) => Stream.Stream<ReadonlyArray<A>, E, R>,
  linesOf: (result: A) => ReadonlyArray<string>
): Stream.Stream<BatchSummary, E, R> => {
  let passed = 0
  return Stream.map(walk({ ...input, onProgress: (tasks) => (passed = tasks) }), (results) => {
    const found = results.filter(({ findings }) => findings.length > 0)
    const lines = found.flatMap((result) => (input.json ? JSON.stringify(result) : linesOf(result)))
    const damaged = found.filter(({ findings }) => findings.some(isDamage)).length
    return { passed, tasks: results.length, damaged, newer: found.length - damaged, lines }
  })
}

export const findingLines = ({ taskId, findings }: TaskAudit) =>
  findings.map((finding) => `${taskId}  ${finding.kind}  ${describeFinding(finding)}`)
