/** Hints between nodes by LISTEN and NOTIFY. They are sent after the commit, in batches, by a fiber of their own. */
import { randomBytes } from "node:crypto"
import { escape, unescape } from "node:querystring"
import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Stream from "effect/Stream"
import type { Hint, Wakeups } from "../../../ports/store/wakeups.ts"
import type { Database } from "../database.ts"

/** PostgreSQL takes payloads below 8,000 bytes. */
const payloadBytes = 7_900
const reconnectMillis = 250

const lineOf = ({ taskId, version, waiting }: Hint) => `\n${version}${waiting ? "w" : " "}${escape(taskId)}`

/** A payload is its sender's id, and then a line for each hint. */
const payloadsOf = (sender: string, hints: Iterable<Hint>) => {
  const payloads: Array<string> = []
  let payload = sender
  for (const line of Array.from(hints, lineOf)) {
    if (payload.length + line.length > payloadBytes) {
      payloads.push(payload)
      payload = sender
    }
    payload += line
  }
  return [...payloads, payload]
}

const hintsIn = (payload: string): Array<Hint> =>
  Array.from(payload.matchAll(/^(\d+)([w ])(.+)$/gm), ([, version, mark, taskId = ""]) => ({
    taskId: unescape(taskId),
    version: Number(version),
    waiting: mark === "w"
  }))

export const makeWakeups = Effect.fnUntraced(function* (client: PgClient, db: Database) {
  const channel = `${db.tablePrefix}commits`
  const sender = randomBytes(8).toString("hex")
  const unsent = new Map<string, Hint>()
  const hasUnsent = Latch.makeUnsafe()

  const flush = Effect.suspend(() => {
    const payloads = payloadsOf(sender, unsent.values())
    // A lone hint is followed at once by the next. A busy node waits a little, and so sends fewer, fuller batches.
    const pauseMillis = Math.min(10, Math.floor(unsent.size / 4))
    unsent.clear()
    hasUnsent.closeUnsafe()
    return db
      .run(db.sql`SELECT count(pg_notify(${channel}, payload)) FROM unnest(${payloads}::text[]) payload`)
      .pipe(Effect.ignore, Effect.andThen(pauseMillis > 0 ? Effect.sleep(pauseMillis) : Effect.void))
  })
  // The last hints of a stopping node tell of the turns that it has handed over.
  yield* Effect.addFinalizer(() => (unsent.size > 0 ? Effect.timeoutOption(flush, "1 second") : Effect.void))
  yield* Effect.forkScoped(Effect.forever(Effect.andThen(hasUnsent.await, flush)))

  const whileConnected = Stream.unwrap(
    Effect.map(client.listen(channel), (notifications) =>
      Stream.concat(
        Stream.succeed("missed" as const),
        Stream.fromQueue(notifications).pipe(
          Stream.map(({ payload }) => (payload.startsWith(sender) ? [] : hintsIn(payload))),
          Stream.flattenIterable
        )
      )
    )
  )

  return {
    announce: (hint) => {
      unsent.set(hint.taskId, hint)
      hasUnsent.openUnsafe()
    },
    hints: whileConnected.pipe(
      Stream.catchCause(() => Stream.fromEffectDrain(Effect.sleep(reconnectMillis))),
      Stream.forever
    ),
    pollMillis: 1_000
  } satisfies Wakeups["Service"]
})
