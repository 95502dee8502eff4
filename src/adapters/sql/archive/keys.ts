import * as Effect from "effect/Effect"
import type { TaskScope } from "../../../domain/caller.ts"
import type { Archive } from "../../../ports/archive.ts"
import type { KeyRecord } from "../../../ports/task-store.ts"
import type { Database } from "../database.ts"
import { type Int, keyValues, scopeDigest, taskTables } from "../tables.ts"

interface KeyColumns extends TaskScope {
  readonly idempotency_key: string
  readonly scope: string
  readonly fingerprint: string
  readonly task_id: string
  readonly created_at: Int
}

const recordOf = ({ agent, tenant, owner, ...row }: KeyColumns): KeyRecord => ({
  key: row.idempotency_key,
  scope: { agent, tenant, owner },
  fingerprint: row.fingerprint,
  taskId: row.task_id,
  createdAt: Number(row.created_at)
})

export const makeKeys = (db: Database): Pick<Archive["Service"], "keys" | "restoreKeys"> => {
  const { sql } = db
  const table = taskTables(db.prefix).keys

  const restoreKeys = Effect.fnUntraced(function* (records: ReadonlyArray<KeyRecord>) {
    const rows = yield* sql<KeyColumns>`SELECT * FROM ${db.from(table)} WHERE ${db.among(
      "idempotency_key",
      records.map(({ key }) => key)
    )}`
    const taken = new Map(rows.map((row) => [row.scope + row.idempotency_key, recordOf(row)]))
    const earlier = records.map((record) => {
      const id = scopeDigest(record.scope) + record.key
      const holder = taken.get(id)
      if (holder === undefined) taken.set(id, record)
      return holder
    })
    const free = records.filter((_, index) => earlier[index] === undefined)
    yield* db.dialect.insert(sql, [{ table, rows: free.map(keyValues) }])
    return earlier
  })

  return {
    keys: (after, limit) => {
      const behind = after
        ? sql`WHERE idempotency_key >= ${after.key} AND (idempotency_key > ${after.key} OR scope > ${scopeDigest(after.scope)})`
        : sql.literal("")
      return db
        .run(
          sql<KeyColumns>`SELECT * FROM ${db.from(table)} ${behind} ORDER BY idempotency_key, scope ${db.limit(limit)}`
        )
        .pipe(Effect.map((rows) => rows.map(recordOf)))
    },
    restoreKeys: (records) =>
      db.transaction(
        Effect.suspend(() => restoreKeys(records)),
        10
      )
  }
}
