/** A connection of its own that stores groups of commits. It knows nothing of what they mean. */
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite"

type Statement = readonly [text: string, values: ReadonlyArray<SQLInputValue>]

export interface Group {
  readonly condition: Statement
  readonly inserts: ReadonlyArray<Statement>
}

export interface DatabaseFile {
  readonly filename: string
  readonly pragmas: ReadonlyArray<string>
}

/** 16 MB. The usual 2 MB cannot hold a page for each of 500 running tasks. */
const roomForGroups = "PRAGMA cache_size = -16000"

/** `lockMillis` is how long a write waits for another connection's. */
export const openGroupWriter = ({ filename, pragmas }: DatabaseFile, lockMillis: number) => {
  const database = new DatabaseSync(filename, { timeout: 5_000 })
  for (const pragma of [...pragmas, roomForGroups, `PRAGMA busy_timeout = ${lockMillis}`])
    database.exec(pragma)
  const prepared = new Map<string, StatementSync>()

  const run = ([text, values]: Statement) => {
    if (!prepared.has(text)) prepared.set(text, database.prepare(text))
    return prepared.get(text)?.get(...values)
  }

  // Whatever stops a write short of its commit is met again, and explained, when the store's client tries it.
  const stage = ({ condition, inserts }: Group) => {
    try {
      run(["BEGIN IMMEDIATE", []])
      if (run(condition) === undefined) return false
      inserts.forEach(run)
      return true
    } catch {
      return false
    }
  }

  return {
    /** Commits the inserts if the condition gives a row. If this throws, the group may or may not be stored. */
    write: (group: Group): boolean => {
      try {
        if (!stage(group)) return false
        run(["COMMIT", []])
        return true
      } finally {
        if (database.isTransaction) database.exec("ROLLBACK")
      }
    },
    close: () => database.close()
  }
}
