import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { storeFlags } from "./flags.ts"
import { inspectorPort } from "./inspect-flags.ts"

const inspect = Command.make("inspect", { ...storeFlags, port: inspectorPort }, (input) =>
  Effect.flatMap(
    Effect.promise(() => import("./inspect-run.ts")),
    (work) => work.inspect(input)
  )
).pipe(Command.withDescription("Show a store's tasks in a web page"))

export const commands = [inspect] as const
