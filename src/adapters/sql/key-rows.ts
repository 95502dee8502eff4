/** Idempotency keys as rows. */
import type { TaskScope } from "../../domain/caller.ts"
import type { KeyRecord } from "../../ports/store/task-store.ts"
import type { Database } from "./database.ts"
import type { Value } from "./dialect.ts"
import { type Int, scopeDigest, scopeValues, taskTables } from "./tables.ts"

export interface KeyColumns extends TaskScope {
  readonly idempotency_key: string
  readonly scope: string
  readonly fingerprint: string
  readonly task_id: string
  readonly created_at: Int
}

export const recordOf = ({ agent, tenant, owner, ...row }: KeyColumns): KeyRecord => ({
  key: row.idempotency_key,
  scope: { agent, tenant, owner },
  fingerprint: row.fingerprint,
  taskId: row.task_id,
  createdAt: Number(row.created_at)
})

export const keyValues = ({ key, scope, fingerprint, taskId, createdAt }: KeyRecord): Array<Value> => [
  key,
  ...scopeValues(scope),
  fingerprint,
  taskId,
  createdAt
]

/** Tells a key from every other, in any scope. */
export const keyId = ({ scope, key }: KeyRecord) => scopeDigest(scope) + key

/** The rows of every scope that have one of these keys. */
export const rowsNamed = (db: Database, records: ReadonlyArray<KeyRecord>) => {
  const names = records.map(({ key }) => key)
  const { keys } = taskTables(db.prefix)
  return db.sql<KeyColumns>`
    SELECT ${db.columns(keys)} FROM ${db.from(keys)} WHERE ${db.among("idempotency_key", names)}`
}
