import * as Command from "effect/cli/Command"
import { duration, json, lazily, maybe, storeFlags, text, toggle } from "../shared/flags.ts"

const flags = {
  olderThan: duration("older-than", "Remove the tasks that ended longer ago than this"),
  keysOlderThan: maybe(
    duration("keys-older-than", "Remove the idempotency keys of gone tasks at this age (7d more than tasks)")
  ),
  agent: maybe(text("agent", "Only the tasks and keys of this agent")),
  dryRun: toggle("dry-run", "Count, and remove nothing"),
  ...storeFlags,
  json
}

export const commands = [
  Command.make(
    "purge",
    flags,
    lazily(
      () => import("./run-purge.ts"),
      ({ runPurge }) => runPurge
    )
  ).pipe(Command.withDescription("Remove tasks that ended long ago"))
] as const
