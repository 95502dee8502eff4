/** `audit` and `rebuild`: the commands that check a store against its logs, and mend it. */
import { once } from "node:events"
import { availableParallelism } from "node:os"
import { extname } from "node:path"
import { Worker } from "node:worker_threads"
import * as Command from "effect/cli/Command"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { auditBatches } from "../../application/audit/audit.ts"
import { breaksChain, isDamage, noSuchTask } from "../../application/audit/finding.ts"
import { rebuildBatches, type Rebuilt } from "../../application/audit/rebuild.ts"
import { countTasks, splitFilter, type TaskFilter, type WalkOptions } from "../../application/audit/walk.ts"
import type { Archive } from "../../ports/store/archive.ts"
import type { TaskStore } from "../../ports/store/task-store.ts"
import { integer, maybe, toggle } from "../shared/flags.ts"
import { CommandFailure, counted, failIf, print } from "../shared/output.ts"
import { showProgress } from "../shared/progress.ts"
import { type ReportInput, withStore } from "../shared/store.ts"
import { linesOf } from "./files.ts"
import { filterFlags, reportFlags } from "./flags.ts"
import { BatchSummary, findingLines, summariesOf } from "./summaries.ts"

/** An audit is all parsing and hashing, so threads share a large one. With fewer tasks, one thread has finished before a second has started. */
const tasksWorthSharing = 30_000

const usualThreads = (tasks: number) => (tasks < tasksWorthSharing ? 1 : Math.min(2, availableParallelism()))

const entry = new URL(`./audit-thread${extname(import.meta.url)}`, import.meta.url)

const decodeSummary = Schema.decodeUnknownEffect(Schema.fromJsonString(BatchSummary))

/** The thread's output is a pipe, so it waits for a slow reader as the main thread does. */
const auditInThread = Effect.fnUntraced(function* (input: ReportInput & TaskFilter) {
  const thread = yield* Effect.acquireRelease(
    Effect.sync(() => new Worker(entry, { stdout: true })),
    (started) => Effect.promise(() => started.terminate())
  )
  thread.postMessage({ ...input, queryTimeout: input.queryTimeout && Duration.toMillis(input.queryTimeout) })
  const ended = once(thread, "exit").then(
    ([code]) =>
      code === 0
        ? Effect.void
        : Effect.fail(new CommandFailure({ message: "A thread of the audit ended early" })),
    (error: Error) => Effect.fail(new CommandFailure({ message: error.message }))
  )
  return linesOf(thread.stdout, "a thread's report").pipe(
    Stream.mapEffect((line) => decodeSummary(line)),
    Stream.onEnd(Effect.flatten(Effect.promise(() => ended)))
  )
}, Stream.unwrap)

/** Prints the tasks that have findings as the walk comes to them, and counts all. */
const printSummaries = Effect.fnUntraced(function* <E, R>(
  filter: TaskFilter,
  summaries: Stream.Stream<BatchSummary, E, R>
) {
  const { onProgress, erase } = yield* showProgress(countTasks(filter))
  const totals = { tasks: 0, damaged: 0, newer: 0 }
  yield* Stream.runForEach(summaries, ({ passed, tasks, damaged, newer, lines }) => {
    totals.tasks += tasks
    totals.damaged += damaged
    totals.newer += newer
    if (lines.length > 0) erase()
    return Effect.map(lines.length > 0 ? print(lines) : Effect.void, () => onProgress?.(passed))
  })
  return filter.taskId !== undefined && totals.tasks === 0 ? yield* noSuchTask(filter.taskId) : totals
}, Effect.scoped)

const threads = maybe(integer("threads", "How many threads share the work (2 for a large store)", 1, 64))

const audit = Command.make("audit", { ...filterFlags, threads, ...reportFlags }, (input) =>
  Effect.gen(function* () {
    // A store too large to count in time can be audited all the same.
    const periods = yield* countTasks(input).pipe(
      Effect.flatMap((total) => splitFilter(input, total, input.threads ?? usualThreads(total))),
      Effect.orElseSucceed(() => [input])
    )
    const shares = periods.map((period, index): Stream.Stream<BatchSummary, Error, Archive | TaskStore> => {
      const share = { ...input, ...period }
      return index === 0 ? summariesOf(share, auditBatches, findingLines) : auditInThread(share)
    })
    const { tasks, damaged, newer } = yield* printSummaries(
      input,
      Stream.mergeAll(shares, { concurrency: "unbounded" })
    )
    const outcome = damaged === 0 ? "no damage" : `${damaged} damaged`
    const unchecked =
      newer > 0 ? `; ${newer} written by a newer version, which is needed for a full check` : ""
    yield* print([
      input.json
        ? JSON.stringify({ audited: tasks, damaged, newer: newer || undefined })
        : `Audited ${counted(tasks, "task")}: ${outcome}${unchecked}`
    ])
    return yield* failIf(damaged > 0)
  }).pipe(withStore(input, "read"))
).pipe(Command.withDescription("Replay every log against its hash chain, row and snapshot"))

const adviceOn = ({ findings }: Rebuilt) => {
  if (!findings.some(isDamage)) return "rebuild it with the version that wrote it"
  return findings.some(breaksChain)
    ? "its chain is broken, so restore its log from a backup"
    : "restore its log from a backup, or take it as it is with --accept-loss"
}

const rebuiltLines = (result: Rebuilt) => {
  const outcome = result.outcome === "refused" ? `refused: ${adviceOn(result)}` : result.outcome
  return [...findingLines(result), `${result.taskId}  ${outcome}`]
}

const acceptLoss = toggle("accept-loss", "Take a truncated, rewritten or missing log as it is")

const rebuild = Command.make("rebuild", { ...filterFlags, acceptLoss, ...reportFlags }, (input) =>
  Effect.gen(function* () {
    const outcomes = { rebuilt: 0, removed: 0, refused: 0, unchanged: 0 }
    const counting = (options: WalkOptions) =>
      Stream.map(rebuildBatches({ ...options, acceptLoss: input.acceptLoss }), (results) => {
        for (const { outcome } of results) outcomes[outcome]++
        return results
      })
    const { tasks } = yield* printSummaries(input, summariesOf(input, counting, rebuiltLines))
    const summary = Object.entries(outcomes).map(([outcome, count]) => `${count} ${outcome}`)
    yield* print([input.json ? JSON.stringify(outcomes) : `${counted(tasks, "task")}: ${summary.join(", ")}`])
    return yield* failIf(outcomes.refused > 0)
  }).pipe(withStore(input, "write"))
).pipe(Command.withDescription("Mend rows and snapshots from the logs"))

export const checkCommands = [audit, rebuild] as const
