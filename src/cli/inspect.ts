import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import { lazily } from "./lazily.ts"
import { storeFlags } from "./flags.ts"
import { inspectorPort } from "./inspect-flags.ts"

// Under its own name `--port` would read A2A_PORT, which is the agent's.
const port = Flag.withAlias(inspectorPort, "port")

const inspect = Command.make(
  "inspect",
  { ...storeFlags, port },
  lazily(
    () => import("./run-inspect.ts"),
    ({ inspect }) => inspect
  )
).pipe(Command.withDescription("Show a store's tasks in a web page"))

export const commands = [inspect] as const
