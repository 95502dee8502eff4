/** A worker thread that audits the period that it is sent, and writes its summaries to its standard output. */
import { parentPort } from "node:worker_threads"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { auditBatches } from "../../application/audit/audit.ts"
import type { TaskFilter } from "../../application/audit/walk.ts"
import { printAll } from "../shared/output.ts"
import { type ReportInput, withStore } from "../shared/store.ts"
import { findingLines, summariesOf } from "./summaries.ts"

parentPort?.once("message", (input: ReportInput & TaskFilter) => {
  const lines = Stream.map(summariesOf(input, auditBatches, findingLines), (summary) =>
    JSON.stringify(summary)
  )
  // A failure is left unhandled, which ends the thread with it.
  void Effect.runPromise(printAll(lines).pipe(withStore(input, "read")))
})
