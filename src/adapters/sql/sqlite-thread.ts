/** A second connection, on a thread of its own, that stores groups of commits. It knows nothing of what they mean. */
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite"
import { parentPort } from "node:worker_threads"

type Statement<Value> = readonly [text: string, values: ReadonlyArray<Value>]

export type Request<Value = SQLInputValue> =
  | { readonly type: "open"; readonly filename: string; readonly pragmas: ReadonlyArray<string> }
  /** Runs the inserts if `condition` gives a row. The answer says whether they were committed. */
  | {
      readonly type: "write"
      readonly condition: Statement<Value>
      readonly inserts: ReadonlyArray<Statement<Value>>
    }
  | { readonly type: "close" }

parentPort?.once("message", (opening: Extract<Request, { type: "open" }>) => {
  const database = new DatabaseSync(opening.filename, { timeout: 5_000 })
  for (const pragma of opening.pragmas) database.exec(pragma)
  const prepared = new Map<string, StatementSync>()

  const run = ([text, values]: Statement<SQLInputValue>) => {
    if (!prepared.has(text)) prepared.set(text, database.prepare(text))
    return prepared.get(text)?.get(...values)
  }

  // Whatever stops a write short of its commit is met again, and explained, when the main thread tries it.
  const write = ({ condition, inserts }: Extract<Request, { type: "write" }>) => {
    try {
      database.exec("BEGIN IMMEDIATE")
      if (run(condition) === undefined) return false
      inserts.forEach(run)
      return true
    } catch {
      return false
    }
  }

  parentPort?.on("message", (request: Request) => {
    if (request.type !== "write") {
      database.close()
      return parentPort?.close()
    }
    const isWritten = write(request)
    // A commit that fails ends the thread, which leaves the write in doubt.
    if (isWritten) database.exec("COMMIT")
    else if (database.isTransaction) database.exec("ROLLBACK")
    parentPort?.postMessage(isWritten)
  })
  parentPort?.postMessage(true)
})
