/** What `purge` does. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { purge } from "../../application/operator/retention.ts"
import type { Purged } from "../../ports/store/retention.ts"
import { counted, print } from "../shared/output.ts"
import { type ReportInput, withStore } from "../shared/store.ts"

interface PurgeInput extends ReportInput {
  readonly olderThan: Duration.Duration
  readonly keysOlderThan: Duration.Duration | undefined
  readonly agent: string | undefined
  readonly dryRun: boolean
}

const summaryOf = ({ tasks, held, keys }: Purged, dryRun: boolean) =>
  `${dryRun ? "Would remove" : "Removed"} ${counted(tasks, "task")} and ${counted(keys, "idempotency key")}.` +
  (held > 0 ? ` Kept ${counted(held, "task")} that a webhook or a consumer still waits for.` : "")

export const runPurge = ({ olderThan, keysOlderThan, agent, dryRun, ...input }: PurgeInput) =>
  purge(
    { tasks: olderThan, keys: keysOlderThan },
    { agents: agent === undefined ? undefined : [agent], dryRun }
  ).pipe(
    Effect.flatMap((purged) =>
      print([input.json ? JSON.stringify({ ...purged, dryRun }) : summaryOf(purged, dryRun)])
    ),
    withStore(input, dryRun ? "read" : "write")
  )
