/** A table of the app's own, kept by a durable consumer: how much each tenant's tasks took in and gave out. */
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import { Agent, Engine, textOf, userMessage } from "a2a-ledger"
import { consume, type ConsumedEvent } from "a2a-ledger/audit"
import * as SqliteStore from "a2a-ledger/sqlite"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import { SqlClient } from "effect/sql/SqlClient"

const agent = Agent.make({
  name: "Repeater",
  description: "Says it twice",
  run: (turn) => turn.artifact("answer", turn.text.repeat(2))
})

// An event may come more than once. The row remembers the last version that it counted, so a repeat changes nothing.
const count = Effect.fnUntraced(function* ({ taskId, scope, version, event }: ConsumedEvent) {
  const read = event.type === "MessageAccepted" ? textOf(event.message).length : 0
  const written = event.type === "ArtifactUpdated" ? textOf(event.artifact).length : 0
  if (read + written === 0) return
  const sql = yield* SqlClient
  yield* sql`
    INSERT INTO usage VALUES (${taskId}, ${scope.tenant}, ${version}, ${read}, ${written})
    ON CONFLICT (task_id) DO UPDATE
    SET version = excluded.version, read = usage.read + excluded.read, written = usage.written + excluded.written
    WHERE usage.version < excluded.version`
})

const program = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`
    CREATE TABLE IF NOT EXISTS usage (
      task_id TEXT PRIMARY KEY, tenant TEXT, version INTEGER, read INTEGER, written INTEGER)`
  yield* Effect.forkChild(consume({ name: "usage", handle: count }))

  const engine = yield* Engine
  for (const tenant of ["acme", "acme", "globex"])
    yield* engine.send({ tenant, message: userMessage("hello") })

  // The table follows the log a moment later.
  yield* sql`SELECT task_id FROM usage WHERE written > 0`.pipe(
    Effect.repeat({ until: (rows) => rows.length === 3, schedule: Schedule.spaced("100 millis") })
  )
  const totals = yield* sql`
    SELECT tenant, COUNT(*) AS tasks, SUM(read) AS read, SUM(written) AS written
    FROM usage GROUP BY tenant ORDER BY tenant`
  yield* Console.log(JSON.stringify(totals))
})

const layer = Engine.layer(agent).pipe(
  Layer.provideMerge(SqliteStore.layerFromClient()),
  Layer.provideMerge(SqliteClient.layer({ filename: ":memory:" }))
)

await Effect.runPromise(Effect.provide(program, layer))
