import * as Command from "effect/cli/Command"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import type { Purged } from "../ports/retention.ts"
import { duration, json, maybe, storeFlags, text, toggle } from "./flags.ts"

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

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`

const summaryOf = ({ tasks, held, keys }: Purged, dryRun: boolean) =>
  `${dryRun ? "Would remove" : "Removed"} ${counted(tasks, "task")} and ${counted(keys, "idempotency key")}.` +
  (held > 0 ? ` Kept ${counted(held, "task")} that a webhook or a consumer still waits for.` : "")

const run = Effect.fnUntraced(function* (input: Command.Command.Config.Infer<typeof flags>) {
  const [{ purge }, { storeFromUrl }] = yield* Effect.promise(() =>
    Promise.all([import("../application/retention.ts"), import("../stores.ts")])
  )
  const { olderThan, keysOlderThan, agent, dryRun } = input
  const purged = yield* Effect.provide(
    purge(
      { tasks: olderThan, keys: keysOlderThan },
      { agents: agent === undefined ? undefined : [agent], dryRun }
    ),
    storeFromUrl(input.store, { ...input, access: dryRun ? "read" : "write" })
  )
  yield* Console.log(input.json ? JSON.stringify({ ...purged, dryRun }) : summaryOf(purged, dryRun))
})

export const commands = [
  Command.make("purge", flags, run).pipe(Command.withDescription("Remove tasks that ended long ago"))
] as const
