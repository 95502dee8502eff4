/** Reading tasks: by id, by key, and a page of a scope's at a time. Appending is in append.ts. */
import { randomBytes, randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import type { Commit, ListQuery, Snapshot, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { type AppendFollower, lockTasks, makeAppend } from "./append.ts"
import { makeCommitRows } from "./commit-rows.ts"
import type { Database } from "./database.ts"
import { makeFindKey } from "./key-rows.ts"
import { type CommitColumns, type Int, scopeDigest, taskTables } from "./tables.ts"

class CountTasks extends Request.Class<{ readonly query: ListQuery }, number, StoreError> {}

const makeList = (db: Database): TaskStore["Service"]["list"] => {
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

/** More than fits into the free space that a full disk leaves in a table's pages. */
const probeRows = { count: 16, bytes: 12 * 1024 }

export const makeTaskStore = (db: Database, follower: AppendFollower): TaskStore["Service"] => {
  const { sql, dialect } = db
  const tables = taskTables(db.prefix)
  const tasks = db.from(tables.tasks)
  const commits = db.from(tables.commits)
  const snapshots = db.from(tables.snapshots)
  const commitRows = makeCommitRows(db)

  const snapshotVersion = `COALESCE((SELECT s.version FROM ${tables.snapshots.name} s WHERE s.task_id = t.id), 0)`
  const tails = sql.literal(
    dialect.lookUp(tables.commits, "c", `c.task_id = t.id AND c.version > ${snapshotVersion}`)
  )

  // One statement, so that snapshot and tail are of one instant. A snapshot is the row without a hash.
  const load = (taskIds: ReadonlyArray<string>) =>
    sql<CommitColumns>`
      SELECT task_id, version, 0 AS after_version, 0 AS generation, '' AS hash, body
      FROM ${snapshots} WHERE ${db.among("task_id", taskIds)}
      UNION ALL
      SELECT c.task_id, c.version, c.after_version, c.generation, c.hash, c.body
      FROM ${tasks} t ${tails}
      WHERE ${db.among("t.id", taskIds)} AND t.version > ${sql.literal(snapshotVersion)}`.pipe(
      Effect.flatMap(commitRows.read),
      Effect.map((rows) => {
        const stored = new Map<string, { snapshot: Snapshot | undefined; tail: Array<Commit> }>()
        for (const { taskId, commit } of rows) {
          const task = stored.get(taskId) ?? { snapshot: undefined, tail: [] }
          stored.set(taskId, task)
          if (commit.hash === "") task.snapshot = { version: commit.version, body: commit.body }
          else task.tail.push(commit)
        }
        for (const { tail } of stored.values()) tail.sort((a, b) => a.version - b.version)
        return stored
      })
    )

  // Random, so that it is not compressed, and committed, since SQLite writes nothing before that. No reader sees it.
  const probe = Effect.suspend(() => {
    const taskId = randomUUID()
    const rows = Array.from({ length: probeRows.count }, (_, after) => {
      const body = JSON.stringify(randomBytes(probeRows.bytes).toString("base64"))
      return { taskId, commit: { after, version: after + 1, generation: 0, hash: "", body } }
    })
    const remove = sql`DELETE FROM ${commits} WHERE task_id = ${taskId}`
    return db.transaction(
      Effect.asVoid(Effect.andThen(dialect.insert(sql, commitRows.inserts(rows)), remove)),
      3
    )
  })

  return {
    probe,
    writers: dialect.writers,
    append: makeAppend(db, follower),
    exclusively: (taskId, effect) => db.transaction(Effect.andThen(lockTasks(db, [taskId]), effect)),
    load: (taskIds) => db.run(load(taskIds)),
    commits: (taskId, afterVersion, limit) =>
      sql<CommitColumns>`
        SELECT task_id, after_version, version, generation, hash, body FROM ${commits}
        WHERE task_id = ${taskId} AND version > ${afterVersion} ORDER BY version ${db.limit(limit)}`.pipe(
        Effect.flatMap(commitRows.read),
        Effect.map((rows) => rows.map(({ commit }) => commit)),
        db.run
      ),
    versions: (taskIds) =>
      db
        .run(
          sql<{ id: string; version: Int }>`SELECT id, version FROM ${tasks} WHERE ${db.among("id", taskIds)}`
        )
        .pipe(Effect.map((rows) => new Map(rows.map(({ id, version }) => [id, Number(version)])))),
    list: makeList(db),
    findKey: makeFindKey(db)
  }
}
