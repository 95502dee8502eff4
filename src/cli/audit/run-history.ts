/** What `log`, `replay`, `diff` and `tasks` do. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { diffTask, firstEntry, type Moment, readLog, taskAt } from "../../application/audit/history.ts"
import { browseTasks } from "../../application/operator/tasks.ts"
import { stateNamed } from "../../domain/protocol/content.ts"
import type { BrowseQuery } from "../../ports/store/archive.ts"
import { print, printAll } from "../shared/output.ts"
import { differenceLine, entryLine, logHeading, summaryLine, taskLines } from "./render.ts"
import { type ReportInput, withStore } from "../shared/store.ts"

interface TaskInput extends ReportInput {
  readonly task: string
}

const toJson = (value: unknown) => JSON.stringify(value)

export const runLog = (input: TaskInput) =>
  Effect.gen(function* () {
    yield* firstEntry(input.task)
    if (!input.json) yield* print([logHeading])
    yield* printAll(Stream.map(readLog(input.task), input.json ? toJson : entryLine))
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

export const runTasks = (input: ReportInput & BrowseQuery) =>
  browseTasks({ ...input, state: stateNamed(input.state) }).pipe(
    Effect.flatMap((rows) => print(rows.map(input.json ? toJson : summaryLine))),
    withStore(input, "read")
  )
