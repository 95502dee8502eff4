/** SQLite writes and syncs on the thread that asks. Under load that moves to another, while the next group gathers. */
import { extname } from "node:path"
import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import { ConnectionError, SqlError } from "effect/sql/SqlError"
import type { Dialect, Insert } from "./dialect.ts"
import type { Request } from "./sqlite-thread.ts"
import { insertStatements, sqlite } from "./sqlite.ts"

type Answer = (outcome: Effect.Effect<boolean, SqlError>) => void

/** A few short rows are written sooner where they are than handed over and back. */
const isLight = (inserts: ReadonlyArray<Insert>) =>
  inserts.reduce((sum, { rows }) => sum + rows.length, 0) < 8 &&
  inserts.every(({ rows }) =>
    rows.flat().every((value) => typeof value !== "string" || value.length < 2 ** 16)
  )

const startThread = (opening: Request, onEnd: () => void) => {
  const worker = new Worker(new URL(`./sqlite-thread${extname(import.meta.url)}`, import.meta.url), {
    execArgv: []
  })
  const post = (request: Request<unknown>) => worker.postMessage(request)
  const thread = {
    isReady: false,
    /** In the order of the requests. */
    answers: new Array<Answer>(),
    post,
    ended: new Promise<unknown>((resolve) => worker.on("error", resolve).on("exit", resolve))
  }
  thread.answers.push(() => (thread.isReady = true))
  worker.on("message", (isWritten: boolean) => thread.answers.shift()?.(Effect.succeed(isWritten)))
  void thread.ended.then((cause) => {
    const failure = Effect.fail(
      new SqlError({ reason: new ConnectionError({ cause, message: "The writer thread ended" }) })
    )
    // One that never became ready is not started again.
    if (thread.isReady) onEnd()
    for (const answer of thread.answers.splice(thread.isReady ? 0 : 1)) answer(failure)
  })
  post(opening)
  return thread
}

/** The dialect for a file of the store's own. The thread starts with the first large group, and ends with the scope. */
export const withWriterThread = Effect.fnUntraced(function* (
  filename: string,
  pragmas: ReadonlyArray<string>
) {
  let thread: ReturnType<typeof startThread> | undefined
  yield* Effect.addFinalizer(() =>
    Effect.promise(async () => (thread?.post({ type: "close" }), thread?.ended))
  )

  const insertIf: Dialect["insertIf"] = (sql, { condition, inserts, onSend }) =>
    Effect.callback((resume) => {
      const isSmall = isLight(inserts)
      if (!isSmall) thread ??= startThread({ type: "open", filename, pragmas }, () => (thread = undefined))
      // While the thread is writing, even a small group goes there: here it would block on the thread's lock.
      if (!thread?.isReady || (isSmall && thread.answers.length === 0)) return resume(Effect.succeed(false))
      onSend()
      thread.answers.push(resume)
      thread.post({
        type: "write",
        condition: sql`SELECT 1 WHERE ${condition}`.compile(),
        inserts: inserts.flatMap(insertStatements)
      })
    })
  return { ...sqlite, writers: 2, insertIf } satisfies Dialect
})
