/** What `log`, `replay` and `diff` do. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { diffTask, firstEntry, type Moment, readLog, taskAt } from "../../application/audit/history.ts"
import { findRetry } from "../../application/ledger/retry-link.ts"
import { openingIn } from "../../domain/task/events.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import { print, printAll } from "../shared/output.ts"
import { differenceLine, entryLines, logHeading, taskLines } from "./render.ts"
import { type ReportInput, withStore } from "../shared/store.ts"

interface TaskInput extends ReportInput {
  readonly task: string
}

const toJson = (value: unknown) => JSON.stringify(value)

export const runLog = (input: TaskInput) =>
  Effect.gen(function* () {
    const { task: id } = input
    const scope = openingIn((yield* firstEntry(id)).event)?.scope
    if (input.json) return yield* printAll(Stream.map(readLog(id), toJson))
    yield* print([logHeading])
    yield* printAll(Stream.flattenIterable(Stream.map(readLog(id), entryLines())))
    const retryId = scope && (yield* findRetry(yield* TaskStore, { id, scope }))
    if (retryId) yield* print([`Retried as ${retryId}`])
  }).pipe(withStore(input, "read"))

export const runReplay = (input: TaskInput & { readonly at: Moment | undefined }) =>
  taskAt(input.task, input.at).pipe(
    Effect.flatMap((past) => print(input.json ? [toJson(past.task)] : taskLines(past))),
    withStore(input, "read")
  )

export const runDiff = (input: TaskInput & { readonly from: Moment; readonly to: Moment | undefined }) =>
  diffTask(input.task, input.from, input.to).pipe(
    Effect.flatMap((changes) => print(changes.map(input.json ? toJson : differenceLine))),
    withStore(input, "read")
  )
