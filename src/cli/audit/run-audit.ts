/** What `audit` and `rebuild` do. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { audit } from "../../application/audit/audit.ts"
import { noSuchTask } from "../../application/audit/error.ts"
import { breaksChain, type Verdict } from "../../application/audit/finding.ts"
import { rebuild, type RebuildOptions, type Rebuilt } from "../../application/audit/rebuild.ts"
import type { TaskFilter, WalkOptions } from "../../application/audit/walk.ts"
import { counted, failIf, print, printAll } from "./output.ts"
import { showProgress } from "./progress.ts"
import { verdictLines } from "./render.ts"
import { type ReportInput, withStore } from "./store.ts"

/** Prints the tasks that have findings as the walk comes to them, and counts all. */
const report = Effect.fnUntraced(function* <A extends Verdict, E, R>(
  input: ReportInput & TaskFilter,
  walk: (options: WalkOptions) => Stream.Stream<A, E, R>,
  linesOf: (verdict: A) => ReadonlyArray<string>
) {
  const { onProgress, erase } = yield* showProgress(input)
  const totals = { tasks: 0, damaged: 0 }
  yield* walk({ ...input, onProgress }).pipe(
    Stream.filter(({ findings }) => {
      totals.tasks++
      return findings.length > 0
    }),
    Stream.map((verdict) => {
      totals.damaged++
      erase()
      return input.json ? [JSON.stringify(verdict)] : linesOf(verdict)
    }),
    Stream.flattenIterable,
    printAll
  )
  return input.taskId !== undefined && totals.tasks === 0 ? yield* noSuchTask(input.taskId) : totals
}, Effect.scoped)

export const runAudit = (input: ReportInput & TaskFilter) =>
  Effect.gen(function* () {
    const { tasks, damaged } = yield* report(input, audit, verdictLines)
    const outcome = damaged === 0 ? "no damage" : `${damaged} damaged`
    yield* print([
      input.json
        ? JSON.stringify({ audited: tasks, damaged })
        : `Audited ${counted(tasks, "task")}: ${outcome}`
    ])
    return yield* failIf(damaged > 0)
  }).pipe(withStore(input, "read"))

const rebuiltLines = (result: Rebuilt) => {
  const advice = result.findings.some(breaksChain)
    ? "its chain is broken, so restore its log from a backup"
    : "restore its log from a backup, or take it as it is with --accept-loss"
  const outcome = result.outcome === "refused" ? `refused: ${advice}` : result.outcome
  return [...verdictLines(result), `${result.taskId}  ${outcome}`]
}

export const runRebuild = (input: ReportInput & RebuildOptions) =>
  Effect.gen(function* () {
    const outcomes = { rebuilt: 0, removed: 0, refused: 0, unchanged: 0 }
    const counting = (options: WalkOptions) =>
      Stream.map(rebuild({ ...options, acceptLoss: input.acceptLoss }), (result) => {
        outcomes[result.outcome]++
        return result
      })
    const { tasks } = yield* report(input, counting, rebuiltLines)
    const summary = Object.entries(outcomes).map(([outcome, count]) => `${count} ${outcome}`)
    yield* print([input.json ? JSON.stringify(outcomes) : `${counted(tasks, "task")}: ${summary.join(", ")}`])
    return yield* failIf(outcomes.refused > 0)
  }).pipe(withStore(input, "write"))
