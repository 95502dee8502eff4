import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { Leases } from "../../ports/store/leases.ts"
import type { Database } from "./database.ts"
import { type Int, taskTables } from "./tables.ts"

export const makeLeases = (db: Database): Leases["Service"] => {
  const { sql, dialect } = db
  const tables = taskTables(db.prefix)
  const tasks = db.from(tables.tasks)
  const workers = db.from(tables.workers)
  const now = sql.literal(dialect.now)
  const thisStore = randomUUID()

  const waiting = (agents: ReadonlyArray<string>, limit: number, locking = "") =>
    Effect.map(
      sql<{ id: string }>`
        SELECT id FROM ${tasks} ${sql.literal(dialect.forceIndex?.("waiting") ?? "")}
        WHERE waiting_since IS NOT NULL AND ${db.among("agent", agents)}
          AND (offered_to IS NULL OR offered_to = ${thisStore} OR offered_until < ${now})
        ORDER BY waiting_since, id ${db.limit(limit)} ${sql.literal(locking)}`,
      (rows) => rows.map(({ id }) => id)
    )

  // The claim is a commit of its own, after the locks have gone. The mark keeps others away until it lands.
  const reserve = Effect.fnUntraced(function* (agents: ReadonlyArray<string>, limit: number) {
    const ids = yield* waiting(agents, limit, dialect.skipLocked)
    if (ids.length > 0) {
      yield* sql`
        UPDATE ${tasks} SET offered_to = ${thisStore}, offered_until = ${now} + ${db.timeLimits().idleMillis}
        WHERE ${db.among("id", ids)}`
    }
    return ids
  })

  return {
    renew: (worker, millis) =>
      Effect.suspend(() => {
        db.keepLimitsWithin(millis)
        return db.run(
          Effect.asVoid(sql`
            INSERT INTO ${workers} VALUES (${worker}, ${now} + ${Math.ceil(millis)})
            ${sql.literal(dialect.overwriting(tables.workers, ["expires_at"]))}`)
        )
      }),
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
    // A plain look comes first, so that an idle worker opens no transaction.
    offerWaiting: (agents, limit) =>
      dialect.skipLocked === ""
        ? db.run(waiting(agents, limit))
        : Effect.flatMap(db.run(waiting(agents, 1)), ({ length }) =>
            length === 0 ? Effect.succeed([]) : db.transaction(reserve(agents, limit), 3)
          ),
    // Grouping by the bare column would tempt a planner to walk every task in the order of scopes.
    countWaiting: db
      .run(sql<TaskScope & { waiting: Int }>`
        SELECT t.agent, t.tenant, t.owner, w.waiting FROM (
          SELECT MIN(id) AS id, COUNT(*) AS waiting FROM ${tasks}
          WHERE waiting_since IS NOT NULL GROUP BY CONCAT(scope, '')
        ) w ${sql.literal(dialect.lookUp(tables.tasks, "t", "t.id = w.id"))}`)
      .pipe(Effect.map((rows) => rows.map(({ waiting, ...scope }) => ({ scope, count: Number(waiting) }))))
  }
}
