import * as Effect from "effect/Effect"
import { ConsumerStore, type DuePage } from "../../ports/store/consumer-store.ts"
import type { StoreError } from "../../ports/store/task-store.ts"
import { expect, type StoreCheck } from "./fixture.ts"

export const consumingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "holding a consumer",
    promise: "a consumer has one holder until the hold runs out, and only that one moves its cursors",
    *run({ port, consumer }) {
      const consumers = yield* port(ConsumerStore)
      const name = yield* consumer("usage")
      const racing = Effect.forEach(["a", "b", "c", "d"], (holder) => consumers.hold(name, holder, 60_000), {
        concurrency: "unbounded"
      })
      yield* expect(
        "the winners of a race",
        Effect.map(racing, (held) => held.filter(Boolean).length),
        1
      )
      const isRegistered = Effect.map(consumers.names, (names) => names.includes(name))
      yield* expect("asking whether it is among the names", isRegistered, true)
      yield* consumers.remove(name)
      yield* expect("asking whether a removed one is among the names", isRegistered, false)
      yield* expect("advancing a removed one", consumers.advance(name, "a", []), false)

      yield* consumers.hold(name, "a", 60_000)
      yield* expect("the holder's own renewal", consumers.hold(name, "a", 1), true)
      yield* expect("a hold after one has run out", Effect.delay(consumers.hold(name, "b", 60_000), 30), true)
      yield* expect("the earlier holder's hold", consumers.hold(name, "a", 60_000), false)
      yield* expect("the earlier holder's advance", consumers.advance(name, "a", []), false)
    }
  },
  {
    name: "cursors",
    promise: "a task is unseen until it has a cursor, and has grown while its log is past an unfinished one",
    *run({ port, consumer, range, scope, id, next, given }) {
      const consumers = yield* port(ConsumerStore)
      const [name, other] = [yield* consumer("usage"), yield* consumer("other")]
      const due = (task: string, handled = 0) => ({ taskId: id(task), scope, contextId: "context", handled })
      const cursor = (task: string, version: number, finished = false) => ({
        taskId: id(task),
        version,
        finished
      })
      const ours = (page: Effect.Effect<DuePage, StoreError>) =>
        Effect.map(page, ({ due }) => due.filter(({ taskId }) => taskId < range.before))
      for (const one of [name, other]) yield* consumers.hold(one, "node", 60_000)
      yield* given(...["d", "c", "b", "a"].map((task) => next(task, 0)))
      yield* expect("a page of unseen tasks", consumers.unseen(name, id("a"), 2), {
        due: [due("b"), due("c")],
        next: id("c")
      })

      const moved = [cursor("a", 2), cursor("b", 2), cursor("c", 1, true), cursor("later", 1)]
      yield* expect("an advance", consumers.advance(name, "node", moved), true)
      yield* consumers.advance(name, "stranger", [cursor("d", 1)])
      yield* given(next("later", 0))
      yield* expect("the unseen tasks", ours(consumers.unseen(name, range.after, 5)), [
        due("d"),
        due("later")
      ])
      yield* expect("another consumer's", ours(consumers.unseen(other, range.after, 1)), [due("a")])
      yield* expect("the grown tasks before any has", ours(consumers.grown(name, range.after, 5)), [])

      yield* given(next("b", 2), next("a", 2))
      yield* expect("a page of grown tasks", consumers.grown(name, range.after, 1), {
        due: [due("a", 2)],
        next: id("a")
      })
      yield* expect("the last page", consumers.grown(name, id("a"), 5), { due: [due("b", 2)] })
      yield* consumers.advance(name, "node", [cursor("a", 4), cursor("b", 3)])
      yield* expect("the grown tasks after an advance", ours(consumers.grown(name, range.after, 5)), [
        due("b", 3)
      ])
      yield* Effect.andThen(consumers.remove(name), consumers.hold(name, "node", 60_000))
      yield* expect("the unseen tasks after a removal", ours(consumers.unseen(name, range.after, 1)), [
        due("a")
      ])
    }
  }
]
