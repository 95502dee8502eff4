import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { json, maybe, storeFlags, text, toggle } from "../shared/flags.ts"

const work = Effect.promise(() => import("./run-push.ts"))

const task = Argument.String("task").pipe(Argument.withDescription("A task's id"))

const failed = Command.make("failed", { ...storeFlags, json }, (input) =>
  Effect.flatMap(work, ({ listFailed }) => listFailed(input))
).pipe(Command.withDescription("List the webhooks that gave up"))

const status = Command.make("status", { task, ...storeFlags, json }, (input) =>
  Effect.flatMap(work, ({ showStatus }) => showStatus(input.task, input))
).pipe(Command.withDescription("Show how each of a task's webhooks stands"))

const retry = Command.make(
  "retry",
  {
    task: Argument.optional(task),
    all: toggle("all", "Every webhook that gave up"),
    configId: maybe(text("config-id", "Only the push configuration with this id")),
    ...storeFlags,
    json
  },
  (input) => Effect.flatMap(work, ({ retryFailed }) => retryFailed(input.task, input))
).pipe(Command.withDescription("Have running servers send again what webhooks gave up on"))

export const commands = [
  Command.make("push").pipe(
    Command.withDescription("Look at push notifications, and send failed ones again"),
    Command.withSubcommands([failed, status, retry])
  )
] as const
