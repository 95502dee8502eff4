/** Idempotency keys as rows. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import type { TaskScope } from "../../domain/caller.ts"
import type { KeyRecord, StoreError, TaskStore } from "../../ports/store/task-store.ts"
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

type KeyName = Pick<KeyRecord, "scope" | "key">

/** Tells a key from every other, in any scope. */
export const keyId = ({ scope, key }: KeyName) => scopeDigest(scope) + key

/** The rows of every scope that have one of these keys. */
export const rowsNamed = (db: Database, records: ReadonlyArray<KeyName>) => {
  const names = records.map(({ key }) => key)
  const { keys } = taskTables(db.prefix)
  return db.sql<KeyColumns>`
    SELECT ${db.columns(keys)} FROM ${db.from(keys)} WHERE ${db.among("idempotency_key", names)}`
}

class FindKey extends Request.Class<KeyName, KeyRecord | undefined, StoreError> {}

/** Keys that are asked for together share one query. */
export const makeFindKey = (db: Database): TaskStore["Service"]["findKey"] => {
  const together = RequestResolver.make<FindKey>((entries) =>
    Effect.map(
      db.run(
        rowsNamed(
          db,
          entries.map(({ request }) => request)
        )
      ),
      (rows) => {
        const found = new Map(rows.map(recordOf).map((record) => [keyId(record), record]))
        for (const entry of entries) entry.completeUnsafe(Exit.succeed(found.get(keyId(entry.request))))
      }
    )
  )
  return (scope, key) => Effect.request(new FindKey({ scope, key }), together)
}
