/** A worker thread that audits one period, and writes its summaries to its standard output. */
import { workerData } from "node:worker_threads"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { auditBatches } from "../../application/audit/audit.ts"
import type { TaskFilter } from "../../application/audit/walk.ts"
import { printAll } from "../shared/output.ts"
import { type ReportInput, withStore } from "../shared/store.ts"
import { findingLines, summariesOf } from "./summaries.ts"

const input: ReportInput & TaskFilter = workerData

await summariesOf(input, auditBatches, findingLines).pipe(
  Stream.map((summary) => JSON.stringify(summary)),
  printAll,
  withStore(input, "read"),
  Effect.runPromise
)
