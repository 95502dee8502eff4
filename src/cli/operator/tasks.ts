/** The `tasks` command. */
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { waitLine, words } from "../../application/audit/describe.ts"
import { type FailureGroup, failuresByCause } from "../../application/operator/overview.ts"
import type { Failure } from "../../application/operator/selection.ts"
import { browseTasks, type TaskSummary } from "../../application/operator/tasks.ts"
import { clip } from "../../support/text.ts"
import { reportFlags } from "../audit/flags.ts"
import { integer, toggle } from "../shared/flags.ts"
import { print } from "../shared/output.ts"
import { withStore } from "../shared/store.ts"
import { selectionFlags } from "./flags.ts"

const flags = {
  selection: selectionFlags,
  byCause: toggle("by-cause", "Count the failures by class, step and error"),
  limit: Flag.withDefault(integer("limit", "How many to list (50)", 1, 10_000), 50),
  ...reportFlags
}

const waitsShown = 3

const failureLine = ({ class: failureClass, step, error }: Failure) =>
  `${words(failureClass, step !== undefined && `in ${clip(step)}`)}: ${error}`

const notesOf = ({ waits = [], stranded, resumeVersion, cleanUp, gaveUp, ...task }: TaskSummary) => [
  task.failure && failureLine(task.failure),
  task.retryOf && `retry of ${task.retryOf}`,
  task.retriedAs && `retried as ${task.retriedAs}`,
  stranded && `stranded: no live worker runs ${resumeVersion ? `version ${resumeVersion}` : "it"}`,
  cleanUp && words("clean-up", cleanUp, gaveUp && `on ${clip(gaveUp.join(", "))}`),
  ...waits.slice(0, waitsShown).map(waitLine),
  waits.length > waitsShown && `${waits.length - waitsShown} more waits`
]

const summaryLine = (task: TaskSummary) => {
  const { id, state, statusAt, scope } = task
  const whose = words(scope.agent, scope.tenant && `in ${scope.tenant}`, scope.owner && `for ${scope.owner}`)
  const notes = notesOf(task).filter(Boolean).join("; ")
  return `${id}  ${state.padEnd(25)}  ${new Date(statusAt).toJSON()}  ${whose}  ${notes}`.trimEnd()
}

const columns = (count: string, retried: string, lastAt: string, example: string, cause: string) =>
  `${count.padStart(7)} ${retried.padStart(8)}  ${lastAt.padEnd(24)}  ${example.padEnd(36)}  ${cause}`

const groupLine = (group: FailureGroup) =>
  columns(
    `${group.count}`,
    `${group.retried}`,
    new Date(group.lastAt).toJSON(),
    group.example,
    failureLine(group)
  )

const toJson = (value: unknown) => JSON.stringify(value)

const runTasks = ({
  selection,
  byCause,
  limit,
  json,
  ...input
}: Command.Command.Config.Infer<typeof flags>) =>
  Effect.gen(function* () {
    if (!byCause)
      return yield* print((yield* browseTasks({ ...selection, limit })).map(json ? toJson : summaryLine))
    const groups = (yield* failuresByCause(selection)).slice(0, limit)
    const heading = columns("tasks", "retried", "last failed", "newest", "cause")
    yield* print(json ? groups.map(toJson) : [heading, ...groups.map(groupLine)])
  }).pipe(withStore(input, "read"))

export const tasksCommand = Command.make("tasks", flags, runTasks).pipe(
  Command.withDescription("List a store's tasks, newest first, or its failures by cause")
)
