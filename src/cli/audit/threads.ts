/** An audit is all parsing and hashing, so a large one is shared between threads. */
import { once } from "node:events"
import { availableParallelism } from "node:os"
import { extname } from "node:path"
import { Worker } from "node:worker_threads"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { TaskFilter } from "../../application/audit/walk.ts"
import { CommandFailure } from "../shared/output.ts"
import { linesOf } from "./files.ts"
import { BatchSummary } from "./summaries.ts"
import type { ReportInput } from "../shared/store.ts"

/** With fewer tasks, one thread has finished before a second has started. */
const tasksWorthSharing = 30_000

export const usualThreads = (tasks: number) =>
  tasks < tasksWorthSharing ? 1 : Math.min(2, availableParallelism())

const entry = new URL(`./audit-thread${extname(import.meta.url)}`, import.meta.url)

const decodeSummary = Schema.decodeUnknownEffect(Schema.fromJsonString(BatchSummary))

/** The thread's output is a pipe, so it waits for a slow reader as the main thread does. */
export const auditInThread = Effect.fnUntraced(function* (input: ReportInput & TaskFilter) {
  const workerData = { ...input, queryTimeout: input.queryTimeout && Duration.toMillis(input.queryTimeout) }
  const thread = yield* Effect.acquireRelease(
    Effect.sync(() => new Worker(entry, { workerData, stdout: true })),
    (started) => Effect.promise(() => started.terminate())
  )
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
