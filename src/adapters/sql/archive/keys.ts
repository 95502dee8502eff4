import * as Effect from "effect/Effect"
import type { Archive } from "../../../ports/store/archive.ts"
import type { KeyRecord } from "../../../ports/store/task-store.ts"
import type { Database } from "../database.ts"
import { type KeyColumns, keyId, keyValues, recordOf, rowsNamed } from "../key-rows.ts"
import { scopeDigest, taskTables } from "../tables.ts"

export const makeKeys = (db: Database): Pick<Archive["Service"], "keys" | "restoreKeys"> => {
  const { sql } = db
  const table = taskTables(db.prefix).keys

  const restoreKeys = Effect.fnUntraced(function* (records: ReadonlyArray<KeyRecord>) {
    const holders = (yield* rowsNamed(db, records)).map(recordOf)
    const taken = new Map(holders.map((holder) => [keyId(holder), holder]))
    const earlier = records.map((record) => {
      const id = keyId(record)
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
          sql<KeyColumns>`
            SELECT ${db.columns(table)} FROM ${db.from(table)} ${behind}
            ORDER BY idempotency_key, scope ${db.limit(limit)}`
        )
        .pipe(Effect.map((rows) => rows.map(recordOf)))
    },
    restoreKeys: (records) => db.transaction(restoreKeys(records), 10)
  }
}
