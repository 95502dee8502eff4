/** One program on three stores. Only the layer changes. */
import { Agent, Engine, MemoryStore, type Storage, type StoreError, textOf } from "a2a-ledger"
import * as SqliteStore from "a2a-ledger/sqlite"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { journalStore } from "./journal-store.ts"

const shouter = Agent.make({
  name: "Shouter",
  description: "Says it louder",
  run: (turn) => turn.artifact("answer", turn.text.toUpperCase())
})

const program = Effect.fn(function* (name: string) {
  const engine = yield* Engine
  const answer = textOf(yield* engine.send("hello"))
  yield* Console.log(`${name}: ${answer}, task number ${(yield* engine.list()).totalSize}`)
})

const stores: Record<string, Layer.Layer<Storage, StoreError>> = {
  memory: MemoryStore.layer,
  sqlite: SqliteStore.layer({ filename: "shouter.db" }),
  journal: journalStore("shouter.ndjson")
}

for (const [name, store] of Object.entries(stores)) {
  await Effect.runPromise(Effect.provide(program(name), Layer.provide(Engine.layer(shouter), store)))
}
