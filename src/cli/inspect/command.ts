/** The `inspect` command, and the inspector that `serve` can start. */
import { isAbsolute, sep } from "node:path"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { serveInspector } from "../../transports/inspector/server.ts"
import { integer, maybe, storeFlags, toggle } from "../shared/flags.ts"
import { type StoreInput, withStore } from "../shared/store.ts"

/** The commands on the page may be run in another folder. */
const fromAnywhere = (store: string) =>
  store
    .trim()
    .replace(/^sqlite:(?:\/\/)?(.*)/s, (url, path: string) =>
      isAbsolute(path) || path.startsWith("file:") ? url : `sqlite:${process.cwd()}${sep}${path}`
    )

export const startInspector = (
  { store, tablePrefix }: StoreInput,
  port: number | undefined,
  logBytes?: number
) =>
  Effect.flatMap(serveInspector({ port, logBytes, store: fromAnywhere(store), tablePrefix }), (url) =>
    Console.log(`The inspector is at ${url}`)
  )

// No server shares this process's memory, so a log of any length is shown.
const runInspect = (input: StoreInput & { readonly port: number | undefined }) =>
  startInspector(input, input.port, Infinity).pipe(
    Effect.andThen(Effect.never),
    Effect.scoped,
    withStore(input, "read")
  )

export const inspectorPort = maybe(integer("inspector-port", "The inspector's port (a free one)", 0, 65535))

export const inspectorFlags = {
  inspector: toggle("inspector", "Show the store in a web page, on a loopback port of its own"),
  inspectorPort
}

// Under its own name `--port` would read A2A_PORT, which is the agent's.
const port = Flag.withAlias(inspectorPort, "port")

export const inspectCommand = Command.make("inspect", { ...storeFlags, port }, runInspect).pipe(
  Command.withDescription("Show a store's tasks in a web page")
)
