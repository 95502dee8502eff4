import * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { Leases } from "../../ports/leases.ts"
import type { Database } from "./database.ts"
import { type Int, taskTables } from "./tables.ts"

export const makeLeases = (db: Database): Leases["Service"] => {
  const { sql } = db
  const tables = taskTables(db.prefix)
  const tasks = db.from(tables.tasks)
  const workers = db.from(tables.workers)
  const now = sql.literal(db.dialect.now)

  return {
    renew: (worker, millis) =>
      db.transaction(
        Effect.flatMap(sql<{ now: Int }>`SELECT ${now} AS now`, ([clock]) =>
          db.dialect.insert(sql, [
            {
              table: tables.workers,
              rows: [[worker, Number(clock?.now) + Math.ceil(millis)]],
              overwrite: ["expires_at"]
            }
          ])
        )
      ),
    // A missing lease counts as run out, so the rows of crashed workers can go too.
    end: (worker) =>
      db.run(Effect.asVoid(sql`DELETE FROM ${workers} WHERE id = ${worker} OR expires_at < ${now}`)),
    orphans: (agents, limit) =>
      db
        .run(sql<{ id: string; worker: string }>`
        SELECT t.id, t.worker FROM ${tasks} t
        WHERE t.worker IS NOT NULL AND ${db.among("t.agent", agents)}
          AND NOT EXISTS (SELECT 1 FROM ${workers} w WHERE w.id = t.worker AND w.expires_at > ${now})
        ${db.limit(limit)}`)
        .pipe(Effect.map((rows) => rows.map(({ id, worker }) => ({ taskId: id, worker })))),
    offerWaiting: (agents, limit) =>
      db
        .run(sql<{ id: string }>`
        SELECT id FROM ${tasks} WHERE waiting_since IS NOT NULL AND ${db.among("agent", agents)}
        ORDER BY waiting_since ${db.limit(limit)}`)
        .pipe(Effect.map((rows) => rows.map(({ id }) => id))),
    countWaiting: db
      .run(sql<TaskScope & { waiting: Int }>`
        SELECT agent, tenant, owner, COUNT(*) AS waiting FROM ${tasks}
        WHERE waiting_since IS NOT NULL GROUP BY agent, tenant, owner`)
      .pipe(Effect.map((rows) => rows.map(({ waiting, ...scope }) => ({ scope, count: Number(waiting) }))))
  }
}
