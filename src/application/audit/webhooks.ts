/** Push configurations in an export. Credentials go along only where they are encrypted. */
import * as Effect from "effect/Effect"
import { violationsOf } from "../../domain/push/config.ts"
import { type LockedTask, type Webhook, withRegistration } from "../../domain/push/webhook.ts"
import { PushStore } from "../../ports/store/push-store.ts"
import { isEncrypted } from "../push/vault.ts"
import { type ExportRecord, faultAt, type Line } from "./export-format.ts"
import { AuditError } from "./finding.ts"

const pushStore = Effect.flatMap(Effect.serviceOption(PushStore), (store) =>
  Effect.mapError(
    Effect.fromOption(store),
    () => new AuditError({ message: "This store keeps no push configurations" })
  )
)

export const exportWebhooks = Effect.fnUntraced(function* (taskId: string, onPlainCredentials?: () => void) {
  const webhooks = yield* (yield* pushStore).webhooksOf(taskId)
  const byId = webhooks.toSorted((a, b) => (a.id < b.id ? -1 : 1))
  return byId.map(({ id, url, credentials: stored, protocolVersion, cursor: at }): ExportRecord => {
    const credentials = stored !== null && isEncrypted(stored) ? stored : null
    if (credentials !== stored) onPlainCredentials?.()
    const cursor = { generation: at.generation, version: at.version, trace: at.trace }
    return { type: "webhook", taskId, id, url, credentials, protocolVersion, cursor }
  })
})

// A live export reads a webhook after its task, by when its cursor may be past the end of the exported log.
const registered = (webhooks: ReadonlyArray<Webhook>, record: Line<"webhook">, task: LockedTask) => {
  const { type: _, line: __, ...registration } = record
  const cursor =
    record.cursor.generation > task.generation ? { generation: task.generation, version: 0 } : record.cursor
  return withRegistration(webhooks, { ...registration, cursor }, task)
}

/** One that the store has already keeps its credentials and its cursor. */
export const importWebhook = Effect.fnUntraced(function* (record: Line<"webhook">) {
  const refuse = (why: string) =>
    faultAt(record.line, `webhook ${record.id} of task ${record.taskId}: ${why}`)
  const [violation] = violationsOf({ url: record.url })
  if (violation) return refuse(violation.description)
  const found: { existing?: Webhook } = {}
  const [changed] = yield* (yield* pushStore).change([record.taskId], (webhooks, task) => {
    found.existing = webhooks.find(({ id }) => id === record.id)
    return found.existing ? webhooks : registered(webhooks, record, task)
  })
  if (changed === undefined) return refuse("the store does not have its task")
  if (found.existing === undefined) return "imported"
  return found.existing.url === record.url ? "present" : refuse("the store has it with another URL")
})
