import * as Effect from "effect/Effect"
import type { TaskScope } from "../../../domain/caller.ts"
import type { ConsumerStore, Cursor, DueTask } from "../../../ports/store/consumer-store.ts"
import { firstValues } from "../clauses.ts"
import type { Database } from "../database.ts"
import type { Table } from "../dialect.ts"
import { type Int, taskTables } from "../tables.ts"
import { idAtOffset } from "./scan.ts"

export const consumerTables = (prefix: string) =>
  ({
    consumers: {
      name: `${prefix}consumers`,
      columns: { name: "id", holder: "id", held_until: "int" },
      primaryKey: ["name"]
    },
    cursors: {
      name: `${prefix}cursors`,
      // `open_for` repeats the consumer until the task is finished, so that its index leads to those that are not.
      columns: { task_id: "id", consumer: "id", version: "int", open_for: "id?" },
      primaryKey: ["task_id", "consumer"],
      indexes: { open: { columns: ["open_for", "task_id"], onlyWith: "open_for" } }
    }
  }) satisfies Record<string, Table>

/** For a purge: every consumer has handled all of the task whose id is in `column`. */
export const isConsumed = ({ sql, from, prefix }: Database, column: string) => {
  const { consumers, cursors } = consumerTables(prefix)
  return sql`NOT EXISTS (SELECT 1 FROM ${from(consumers)} k WHERE NOT EXISTS (
    SELECT 1 FROM ${from(cursors)} c
    WHERE c.task_id = ${sql.literal(column)} AND c.consumer = k.name AND c.open_for IS NULL))`
}

interface DueColumns extends TaskScope {
  readonly id: string
  readonly context_id: string
  readonly handled: Int
}

const dueOf = ({ id, context_id, handled, ...scope }: DueColumns): DueTask => ({
  taskId: id,
  scope,
  contextId: context_id,
  handled: Number(handled)
})

export const makeConsumerStore = (db: Database): ConsumerStore["Service"] => {
  const { sql, dialect } = db
  const tables = consumerTables(db.prefix)
  const consumers = db.from(tables.consumers)
  const cursors = db.from(tables.cursors)
  const tasks = db.from(taskTables(db.prefix).tasks)
  const dueColumns = sql.literal("t.id, t.agent, t.tenant, t.owner, t.context_id")

  const lock = (name: string) =>
    sql<{ holder: string; held_until: Int }>`
      SELECT holder, held_until FROM ${consumers} WHERE name = ${name} ${sql.literal(dialect.forUpdate)}`

  const hold = Effect.fnUntraced(function* (name: string, holder: string, millis: number) {
    const [held] = yield* lock(name)
    const [clock] = yield* sql<{ now: Int }>`SELECT ${sql.literal(dialect.now)} AS now`
    const now = Number(clock?.now)
    if (held && held.holder !== holder && Number(held.held_until) > now) return false
    // Of two nodes that register a name at once, one fails on the key and starts again.
    const overwrite = held && ["holder", "held_until"]
    yield* dialect.insert(sql, [
      { table: tables.consumers, rows: [[name, holder, now + Math.ceil(millis)]], overwrite }
    ])
    return true
  })

  const unseen = Effect.fnUntraced(function* (name: string, after: string, limit: number) {
    const last = yield* idAtOffset(db, { after }, limit - 1)
    const rows = yield* sql<DueColumns>`
      SELECT ${dueColumns}, 0 AS handled FROM ${tasks} t
      WHERE t.id > ${after} ${last ? sql`AND t.id <= ${last}` : sql.literal("")}
        AND NOT EXISTS (SELECT 1 FROM ${cursors} c WHERE c.task_id = t.id AND c.consumer = ${name})
      ORDER BY t.id`
    return { due: rows.map(dueOf), next: last }
  })

  const advance = Effect.fnUntraced(function* (name: string, holder: string, moved: ReadonlyArray<Cursor>) {
    const [held] = yield* lock(name)
    if (held?.holder !== holder) return false
    const taskIds = moved.map(({ taskId }) => taskId)
    const existing = yield* sql<{ id: string }>`SELECT id FROM ${tasks} WHERE ${db.among("id", taskIds)}`
    const ids = new Set(existing.map(({ id }) => id))
    const rows = moved
      .filter(({ taskId }) => ids.has(taskId))
      .map(({ taskId, version, finished }) => [taskId, name, version, finished ? null : name])
    yield* dialect.insert(sql, [{ table: tables.cursors, rows, overwrite: ["version", "open_for"] }])
    return true
  })

  const remove = Effect.fnUntraced(function* (name: string) {
    yield* sql`DELETE FROM ${consumers} WHERE name = ${name}`
    yield* sql`DELETE FROM ${cursors} WHERE consumer = ${name}`
  })

  return {
    hold: (name, holder, millis) => db.transaction(hold(name, holder, millis), 10),
    unseen: (name, after, limit) => db.run(unseen(name, after, limit)),
    grown: (name, after, limit) =>
      db
        .run(sql<DueColumns>`
        SELECT ${dueColumns}, c.version AS handled FROM ${cursors} c JOIN ${tasks} t ON t.id = c.task_id
        WHERE c.open_for = ${name} AND c.task_id > ${after} AND t.version > c.version
        ORDER BY c.task_id ${db.limit(limit)}`)
        .pipe(Effect.map((rows) => ({ due: rows.map(dueOf), next: rows[limit - 1]?.id }))),
    advance: (name, holder, moved) => db.transaction(advance(name, holder, moved), 10),
    names: db.run(firstValues(sql`SELECT name FROM ${consumers} ORDER BY name`)),
    remove: (name) => db.transaction(remove(name))
  }
}
