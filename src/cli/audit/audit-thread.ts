/** A worker thread that audits one period, and writes its summaries to its standard output. */
import { workerData } from "node:worker_threads"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { auditBatches } from "../../application/audit/audit.ts"
import { printAll } from "../shared/output.ts"
import { findingLines } from "./render.ts"
import { summariesOf } from "./summaries.ts"
import { withStore } from "../shared/store.ts"

const input = Schema.decodeUnknownSync(
  Schema.Struct({
    store: Schema.String,
    tablePrefix: Schema.UndefinedOr(Schema.String),
    queryTimeout: Schema.UndefinedOr(Schema.Finite),
    json: Schema.Boolean,
    taskId: Schema.optional(Schema.String),
    tenant: Schema.optional(Schema.String),
    since: Schema.optional(Schema.Date),
    until: Schema.optional(Schema.Date)
  })
)(workerData)

await summariesOf(input, auditBatches, findingLines).pipe(
  Stream.map((summary) => JSON.stringify(summary)),
  printAll,
  withStore(input, "read"),
  Effect.runPromise
)
