import { randomBytes } from "node:crypto"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { AppDatabase, type Query } from "../../ports/store/app-database.ts"
import { StoreError } from "../../ports/store/task-store.ts"
import { expect, type StoreCheck } from "./fixture.ts"

const rejected = ({ message }: { readonly message: string }) => new StoreError({ kind: "rejected", message })

export const joiningChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "joined transactions",
    promise: "an app's statements and an append are stored together or not at all",
    *run({ port, store, id, next, given }) {
      const database = yield* port(AppDatabase)
      const joined = <A>(work: (query: Query) => Effect.Effect<A, Error>) =>
        Effect.mapError(database.join(work), rejected)
      const exclusively = <A>(effect: Effect.Effect<A, StoreError>) => store.exclusively(id("a"), effect)
      const run = (text: string) => exclusively(joined((query) => query(text)))
      const table = `contract_${randomBytes(8).toString("hex")}`
      yield* given(next("a", 0))
      yield* Effect.acquireRelease(run(`CREATE TABLE ${table} (n INTEGER)`), () =>
        Effect.ignore(run(`DROP TABLE ${table}`))
      )

      const both = Effect.andThen(
        joined((query) => query(`INSERT INTO ${table} VALUES (1)`)),
        store.append([next("a", 2)])
      )
      const stored = Effect.zipWith(
        run(`SELECT n FROM ${table}`),
        store.versions([id("a")]),
        (rows, versions) => ({
          rows: rows.length,
          version: versions.get(id("a"))
        })
      )
      yield* Effect.ignore(exclusively(Effect.andThen(both, Effect.fail(rejected({ message: "Given up" })))))
      yield* expect("a transaction that fails", stored, { rows: 0, version: 2 })
      yield* expect("one that succeeds", Effect.andThen(exclusively(both), stored), { rows: 1, version: 4 })

      const answers = Effect.contextWith((services: Context.Context<never>) =>
        Effect.succeed([database.isInTransaction(services), database.isSharedBy(services)])
      )
      yield* expect("isInTransaction and isSharedBy inside", exclusively(joined(() => answers)), [true, true])
      yield* expect(
        "isInTransaction outside",
        Effect.succeed(database.isInTransaction(Context.empty())),
        false
      )
      const late = yield* exclusively(joined(Effect.succeed))
      yield* expect(
        "asking whether a statement fails after its transaction",
        Effect.isFailure(late("SELECT 1")),
        true
      )
    }
  }
]
