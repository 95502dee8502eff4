/** The commands that show a store's tasks and their past. */
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import { states } from "../client/flags.ts"
import { choice, integer, maybe, text } from "../shared/flags.ts"
import { moment, reportFlags, taskArgument, tenant } from "./flags.ts"
import { runDiff, runLog, runReplay, runTasks } from "./run-history.ts"

const tasks = Command.make(
  "tasks",
  {
    state: maybe(choice("state", "Only tasks in this state", states)),
    agent: maybe(text("agent", "Only the tasks of this agent")),
    tenant,
    contextId: maybe(text("context", "Only the tasks of this context")),
    idPrefix: maybe(text("task", "Only tasks whose id begins with this")),
    before: maybe(text("before", "Go on behind this task, the last of the page before")),
    limit: Flag.withDefault(integer("limit", "How many to list (50)", 1, 10_000), 50),
    ...reportFlags
  },
  (input) => runTasks(input)
).pipe(Command.withDescription("List a store's tasks, newest first"))

const log = Command.make("log", { task: taskArgument, ...reportFlags }, runLog).pipe(
  Command.withDescription("Print a task's events")
)

const replay = Command.make(
  "replay",
  { task: taskArgument, at: maybe(moment("at", "A generation or a time (now)")), ...reportFlags },
  runReplay
).pipe(Command.withDescription("Print a task as it was"))

const diff = Command.make(
  "diff",
  {
    task: taskArgument,
    from: moment("from", "The earlier generation or time"),
    to: maybe(moment("to", "The later generation or time (now)")),
    ...reportFlags
  },
  runDiff
).pipe(Command.withDescription("Print what changed in a task"))

export const historyCommands = [tasks, log, replay, diff] as const
