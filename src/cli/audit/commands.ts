/** The commands that work on a store's logs. */
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { choice, integer, json, maybe, storeFlags, text } from "../flags.ts"
import { filterFlags, moment, taskArgument, tenant } from "./flags.ts"

/** A handler that loads its work only when it runs. */
const lazily =
  <Module, Input, E, R>(
    load: () => Promise<Module>,
    pick: (module: Module) => (input: Input) => Effect.Effect<void, E, R>
  ) =>
  (input: Input) =>
    Effect.flatMap(Effect.promise(load), (module) => pick(module)(input))

const history = () => import("./run-history.ts")

const reportFlags = { ...storeFlags, json }

const states = [
  "submitted",
  "working",
  "input-required",
  "auth-required",
  "completed",
  "failed",
  "canceled",
  "rejected"
]

const tasks = Command.make(
  "tasks",
  {
    state: maybe(
      Flag.map(
        choice("state", "Only tasks in this state", states),
        (state) => `TASK_STATE_${state.toUpperCase().replace("-", "_")}`
      )
    ),
    agent: maybe(text("agent", "Only the tasks of this agent")),
    tenant,
    contextId: maybe(text("context", "Only the tasks of this context")),
    idPrefix: maybe(text("task", "Only tasks whose id begins with this")),
    before: maybe(text("before", "Go on behind this task, the last of the page before")),
    limit: Flag.withDefault(integer("limit", "How many to list (50)", 1, 10_000), 50),
    ...reportFlags
  },
  lazily(history, ({ tasks }) => tasks)
).pipe(Command.withDescription("List a store's tasks, newest first"))

const log = Command.make(
  "log",
  { task: taskArgument, ...reportFlags },
  lazily(history, ({ log }) => log)
).pipe(Command.withDescription("Print a task's events"))

const replay = Command.make(
  "replay",
  { task: taskArgument, at: maybe(moment("at", "A generation or a time (now)")), ...reportFlags },
  lazily(history, ({ replay }) => replay)
).pipe(Command.withDescription("Print a task as it was"))

const diff = Command.make(
  "diff",
  {
    task: taskArgument,
    from: moment("from", "The earlier generation or time"),
    to: maybe(moment("to", "The later generation or time (now)")),
    ...reportFlags
  },
  lazily(history, ({ diff }) => diff)
).pipe(Command.withDescription("Print what changed in a task"))

const audit = Command.make(
  "audit",
  { ...filterFlags, ...reportFlags },
  lazily(
    () => import("./run-audit.ts"),
    ({ runAudit }) => runAudit
  )
).pipe(Command.withDescription("Replay every log against its hash chain, row and snapshot"))

export const commands = [tasks, log, replay, diff, audit] as const
