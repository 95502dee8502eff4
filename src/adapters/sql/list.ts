/** A page of one scope's tasks, and how many there are in all. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import type { ListQuery, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import type { Database } from "./database.ts"
import { type Int, scopeDigest, taskTables } from "./tables.ts"

class CountTasks extends Request.Class<{ readonly query: ListQuery }, number, StoreError> {}

export const makeList = (db: Database): TaskStore["Service"]["list"] => {
  const { sql } = db
  const tasks = db.from(taskTables(db.prefix).tasks)

  const matching = ({ scope, contextId, state, statusAtOrAfter }: ListQuery) =>
    sql.and([
      sql`scope = ${scopeDigest(scope)}`,
      // The sum keeps a planner from walking the whole scope in order when one context is asked for.
      contextId === undefined ? sql`listed = 1` : sql`listed + 0 = 1 AND context_id = ${contextId}`,
      ...(state === undefined ? [] : [sql`state = ${state}`]),
      ...(statusAtOrAfter === undefined ? [] : [sql`status_at >= ${statusAtOrAfter}`])
    ])

  // A count reads every match, so those that are asked for together, for whichever page, share one.
  const counter = RequestResolver.makeGrouped<CountTasks, string>({
    key: ({ request: { query } }) =>
      JSON.stringify([scopeDigest(query.scope), query.contextId, query.state, query.statusAtOrAfter]),
    resolver: (entries) =>
      Effect.map(
        db.run(sql<{ total: Int }>`
          SELECT COUNT(*) AS total FROM ${tasks} WHERE ${matching(entries[0].request.query)}`),
        ([counted]) => entries.forEach((entry) => entry.completeUnsafe(Exit.succeed(Number(counted?.total))))
      )
  })

  return Effect.fnUntraced(function* (query: ListQuery) {
    const { after, limit } = query
    const behind = after
      ? sql`AND status_at <= ${after.statusAt} AND (status_at < ${after.statusAt} OR id < ${after.id})`
      : sql.literal("")
    const rows = yield* db.run(
      sql`
        SELECT id, status_at FROM ${tasks} WHERE ${matching(query)} ${behind}
        ORDER BY status_at DESC, id DESC ${db.limit(limit)}`.values
    )
    const isWhole = after === undefined && rows.length < limit
    return {
      entries: rows.map(([id, statusAt]) => ({ id: String(id), statusAt: Number(statusAt) })),
      total: isWhole ? rows.length : yield* Effect.request(new CountTasks({ query }), counter)
    }
  })
}
