/** The `signal` command. */
import { userInfo } from "node:os"
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { signalTask } from "../../application/operator/signal.ts"
import { parseExactly } from "../../support/json.ts"
import { errorMessage } from "../../support/text.ts"
import { maybe, storeFlags, text } from "../shared/flags.ts"
import { CommandFailure, print } from "../shared/output.ts"
import { withStore } from "../shared/store.ts"

const flags = {
  task: Argument.String("task").pipe(Argument.withDescription("The task's id")),
  name: Argument.String("name").pipe(Argument.withDescription("The name that the turn waits for")),
  value: Argument.String("json").pipe(Argument.withDescription("The signal's value"), Argument.optional),
  key: maybe(text("idempotency-key", "A repeat with the same key changes nothing")),
  by: maybe(text("by", "Who sends it, for the log (your user name)")),
  ...storeFlags
}

const refuseNumber = (source: string) => {
  throw new RangeError(`The number ${source} cannot be kept exactly: put it in quotes`)
}

const valueOf = (json: string) =>
  Effect.try({
    try: () => parseExactly(json, refuseNumber),
    catch: (cause) =>
      new CommandFailure({
        message:
          cause instanceof SyntaxError
            ? `The value is not JSON, in which text has quotes of its own, as in '"yes"': ${cause.message}`
            : errorMessage(cause),
        exitCode: 2
      })
  })

// A container's user may have no name.
const userName = Effect.orElseSucceed(
  Effect.try(() => userInfo().username),
  () => undefined
)

const runSignal = Effect.fnUntraced(function* (input: Command.Command.Config.Infer<typeof flags>) {
  const { task, name, key } = input
  const value = Option.isSome(input.value) ? yield* valueOf(input.value.value) : undefined
  const by = input.by ?? (yield* userName)
  yield* signalTask(task, name, value, { key, by }).pipe(withStore(input, "write"))
  yield* print([`Task ${task} has the signal ${name}`])
})

export const signalCommand = Command.make("signal", flags, runSignal).pipe(
  Command.withDescription("Give a task a signal")
)
