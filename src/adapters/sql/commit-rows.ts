/** Commits as rows. A body too long for one value is null in its row, and kept in pieces beside it. */
import * as Effect from "effect/Effect"
import type { Commit } from "../../ports/store/task-store.ts"
import type { Database } from "./database.ts"
import type { Insert, Value } from "./dialect.ts"
import { type CommitColumns, taskTables } from "./tables.ts"

interface TaskCommit {
  readonly taskId: string
  readonly commit: Commit
}

const split = (text: string, bytes: number) => {
  const buffer = new Uint8Array(bytes)
  const pieces: Array<string> = []
  for (let start = 0; start < text.length;) {
    const { read } = new TextEncoder().encodeInto(text.slice(start), buffer)
    pieces.push(text.slice(start, (start += read)))
  }
  return pieces
}

const commitOf = (row: CommitColumns, body: string): Commit => ({
  after: Number(row.after_version),
  version: Number(row.version),
  generation: Number(row.generation),
  hash: row.hash,
  body
})

export const makeCommitRows = (db: Database) => {
  const { commits, pieces } = taskTables(db.prefix)
  const { longestText } = db.dialect

  const inserts = (added: ReadonlyArray<TaskCommit>): Array<Insert> => {
    const pieceRows: Array<Array<Value>> = []
    const commitRows = added.map(({ taskId, commit: { version, after, generation, hash, body } }) => {
      const fits = 3 * body.length <= longestText || Buffer.byteLength(body) <= longestText
      if (!fits)
        pieceRows.push(...split(body, longestText).map((text, piece) => [taskId, version, piece, text]))
      return [taskId, version, after, generation, hash, fits ? body : null]
    })
    return [
      { table: commits, rows: commitRows },
      { table: pieces, rows: pieceRows }
    ]
  }

  const joinPieces = (row: CommitColumns) =>
    Effect.map(
      db.sql<{ body: string }>`
        SELECT body FROM ${db.from(pieces)}
        WHERE task_id = ${row.task_id} AND version = ${Number(row.version)} ORDER BY piece`,
      (found) => found.map(({ body }) => body).join("")
    )

  const read = Effect.fnUntraced(function* (rows: ReadonlyArray<CommitColumns>) {
    const whole: Array<TaskCommit> = []
    for (const row of rows)
      whole.push({ taskId: row.task_id, commit: commitOf(row, row.body ?? (yield* joinPieces(row))) })
    return whole
  })

  return { inserts, read }
}
