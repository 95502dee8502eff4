import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import { integer, lazily, maybe, storeFlags, toggle } from "../shared/flags.ts"

export const inspectorPort = maybe(integer("inspector-port", "The inspector's port (a free one)", 0, 65535))

export const inspectorFlags = {
  inspector: toggle("inspector", "Show the store in a web page, on a loopback port of its own"),
  inspectorPort
}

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
