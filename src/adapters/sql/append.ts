/** A group of appends as one transaction. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Append, AppendOutcome, TaskStore } from "../../ports/task-store.ts"
import type { Database } from "./database.ts"
import {
  changingTaskColumns,
  commitValues,
  type Int,
  keyValues,
  scopeDigest,
  taskTables,
  taskValues
} from "./tables.ts"

/** Writes that belong to appends and go in their transaction, after them. The tasks' rows are locked by then. */
export type AppendFollower = (appended: ReadonlyArray<Append>) => Effect.Effect<void, SqlError>

export const makeAppend = (
  db: Database,
  followers: ReadonlyArray<AppendFollower>
): TaskStore["Service"]["append"] => {
  const { sql, dialect } = db
  const { tasks, commits, snapshots, keys } = taskTables(db.prefix)

  // Every transaction locks in the order of ids, so that two cannot wait for each other.
  const lockVersions = (appends: ReadonlyArray<Append>) =>
    sql<{ id: string; version: Int }>`
      SELECT id, version FROM ${db.from(tasks)} WHERE ${db.among(
        "id",
        appends.map(({ row }) => row.id)
      )}
      ORDER BY id ${sql.literal(dialect.forUpdate)}`.pipe(
      Effect.map((rows) => new Map(rows.map(({ id, version }) => [id, Number(version)])))
    )

  // A key that another node is inserting right now is not seen here: it fails the insert, and the transaction runs again.
  const takenKeys = (appends: ReadonlyArray<Append>) => {
    const wanted = appends.flatMap(({ key }) => (key ? [key.key] : []))
    if (wanted.length === 0) return Effect.succeed(new Set<string>())
    return sql<{ idempotency_key: string; scope: string }>`
      SELECT idempotency_key, scope FROM ${db.from(keys)} WHERE ${db.among("idempotency_key", wanted)}`.pipe(
      Effect.map((rows) => new Set(rows.map((row) => row.scope + row.idempotency_key)))
    )
  }

  const insert = (appended: ReadonlyArray<Append>) =>
    dialect.insert(sql, [
      { table: tasks, rows: appended.map(({ row }) => taskValues(row)), overwrite: changingTaskColumns },
      { table: commits, rows: appended.map(({ row, commit }) => commitValues(row.id, commit)) },
      {
        table: snapshots,
        rows: appended.flatMap(({ row, snapshot }) =>
          snapshot ? [[row.id, snapshot.version, snapshot.body]] : []
        ),
        overwrite: ["version", "body"]
      },
      { table: keys, rows: appended.flatMap(({ key }) => (key ? [keyValues(key)] : [])) }
    ])

  const appendAll = Effect.fnUntraced(function* (appends: ReadonlyArray<Append>) {
    const versions = yield* lockVersions(appends)
    const taken = yield* takenKeys(appends)
    const outcomes = appends.map(({ row, commit, key }): AppendOutcome => {
      if ((versions.get(row.id) ?? 0) !== commit.after) return "conflict"
      if (key === undefined) return "appended"
      const id = scopeDigest(key.scope) + key.key
      if (taken.has(id)) return "key-taken"
      taken.add(id)
      return "appended"
    })
    const appended = appends.filter((_, index) => outcomes[index] === "appended")
    if (appended.length === 0) return outcomes
    yield* insert(appended)
    for (const follower of followers) yield* follower(appended)
    return outcomes
  })

  return (appends) =>
    db.transaction(
      Effect.suspend(() => appendAll(appends)),
      10
    )
}
