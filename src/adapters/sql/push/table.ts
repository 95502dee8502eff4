import type { ProtocolVersion } from "../../../domain/caller.ts"
import { hostOf, type Webhook } from "../../../domain/push/webhook.ts"
import type { Database } from "../database.ts"
import type { Table, Value } from "../dialect.ts"
import type { Int } from "../tables.ts"

export const webhooksTable = (prefix: string) =>
  ({
    name: `${prefix}webhooks`,
    columns: {
      task_id: "id",
      id: "id",
      url: "text",
      host: "id",
      credentials: "text?",
      protocol_version: "code",
      generation: "int",
      version: "int",
      traceparent: "text?",
      tracestate: "text?",
      due_at: "int?",
      holder: "code?",
      failures: "int",
      failing_since: "int?",
      last_error: "text?",
      gave_up_at: "int?"
    },
    primaryKey: ["task_id", "id"],
    indexes: {
      due: { columns: ["due_at", "host"], onlyWith: "due_at" },
      given_up: { columns: ["gave_up_at"], onlyWith: "gave_up_at" }
    }
  }) satisfies Table

/** Holds for a task `t` that still owes a notification to a webhook that has not given up. */
export const owesNotifications = ({ sql, from, prefix }: Database) =>
  sql`EXISTS (SELECT 1 FROM ${from(webhooksTable(prefix))} w WHERE w.task_id = t.id AND w.due_at IS NOT NULL)`

export interface WebhookColumns {
  readonly task_id: string
  readonly id: string
  readonly url: string
  readonly credentials: string | null
  readonly protocol_version: ProtocolVersion
  readonly generation: Int
  readonly version: Int
  readonly traceparent: string | null
  readonly tracestate: string | null
  readonly due_at: Int | null
  readonly holder: string | null
  readonly failures: Int
  readonly failing_since: Int | null
  readonly last_error: string | null
  readonly gave_up_at: Int | null
}

export const webhookValues = ({ cursor, ...webhook }: Webhook): Array<Value> => [
  webhook.taskId,
  webhook.id,
  webhook.url,
  hostOf(webhook.url),
  webhook.credentials,
  webhook.protocolVersion,
  cursor.generation,
  cursor.version,
  cursor.trace?.traceparent ?? null,
  cursor.trace?.tracestate ?? null,
  webhook.dueAt,
  webhook.holder,
  webhook.failures,
  webhook.failingSince,
  webhook.lastError,
  webhook.gaveUpAt
]

const timeOf = (column: Int | null) => (column === null ? null : Number(column))

export const webhookOf = ({ traceparent, tracestate, ...row }: WebhookColumns): Webhook => ({
  taskId: row.task_id,
  id: row.id,
  url: row.url,
  credentials: row.credentials,
  protocolVersion: row.protocol_version,
  cursor: {
    generation: Number(row.generation),
    version: Number(row.version),
    trace: traceparent === null ? undefined : { traceparent, tracestate: tracestate ?? undefined }
  },
  dueAt: timeOf(row.due_at),
  holder: row.holder,
  failures: Number(row.failures),
  failingSince: timeOf(row.failing_since),
  lastError: row.last_error,
  gaveUpAt: timeOf(row.gave_up_at)
})
