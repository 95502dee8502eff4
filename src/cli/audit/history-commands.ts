/** The commands that show a task's past. */
import * as Command from "effect/cli/Command"
import { maybe } from "../shared/flags.ts"
import { moment, reportFlags, taskArgument } from "./flags.ts"
import { runDiff, runLog, runReplay } from "./run-history.ts"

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

export const historyCommands = [log, replay, diff] as const
