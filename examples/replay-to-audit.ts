/** Runs a task, looks at its past, damages its row, and lets an audit find that and a rebuild mend it. */
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import { Agent, Engine } from "a2a-ledger"
import { audit, describeFinding, readLog, rebuild, taskAt } from "a2a-ledger/audit"
import * as SqliteStore from "a2a-ledger/sqlite"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import * as Stream from "effect/Stream"

const agent = Agent.make({
  name: "Speller",
  description: "Spells a word",
  run: (turn) => turn.stream("letters", Stream.fromIterable(turn.text))
})

const printAudit = Stream.runForEach(audit(), ({ findings }) =>
  Console.log(`Audit: ${findings.map(describeFinding).join("; ") || "no damage"}`)
)

const program = Effect.gen(function* () {
  const engine = yield* Engine
  const { task } = yield* engine.send("log")
  if (task === undefined) return

  yield* Stream.runForEach(readLog(task.id), ({ version, event }) => Console.log(version, event.type))
  const past = yield* taskAt(task.id, 4)
  yield* Console.log("At generation 4:", JSON.stringify(past.task.artifacts))

  const sql = yield* SqlClient
  yield* sql`UPDATE a2a_tasks SET state = 'TASK_STATE_FAILED'`
  yield* printAudit
  yield* Stream.runDrain(rebuild())
  yield* printAudit
})

const layer = Engine.layer(agent).pipe(
  Layer.provideMerge(SqliteStore.layerFromClient()),
  Layer.provideMerge(SqliteClient.layer({ filename: ":memory:" }))
)

await Effect.runPromise(Effect.provide(program, layer))
