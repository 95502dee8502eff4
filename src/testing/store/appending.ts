import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Append } from "../../ports/store/task-store.ts"
import { expect, type Fixture, type StoreCheck } from "./fixture.ts"

const race = ({ store }: Fixture, appends: ReadonlyArray<Append>) =>
  Effect.forEach(appends, (append) => store.append([append]), { concurrency: "unbounded" }).pipe(
    Effect.map((outcomes) => appends.filter((_, index) => outcomes[index]?.[0] === "appended"))
  )

const eight = <A>(make: (index: number) => A) => Array.from({ length: 8 }, (_, index) => make(index))

export const appendingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "conflicts",
    promise: "an append at any version but the task's is a conflict, and does not fail its group",
    *run({ store, next, given, log }) {
      yield* expect("asking whether it has a writer", Effect.succeed(store.writers >= 1), true)
      const first = next("a", 0)
      yield* given(first, next("b", 0), next("b", 2))
      const group = [next("a", 0), next("new", 0), next("b", 2), next("missing", 2)]
      yield* expect("a group with stale appends", store.append(group), [
        "conflict",
        "appended",
        "conflict",
        "conflict"
      ])
      yield* expect("an append that would leave a gap", store.append([next("a", 4)]), ["conflict"])
      yield* expect("the same append again", store.append([first]), ["conflict"])
      yield* expect("the log after conflicts", log("a"), [first.commit])
    }
  },
  {
    name: "output",
    promise: "an append of output alone moves the task on like any other",
    *run({ store, id, next, given }) {
      const output = { ...next("a", 2), isOutputOnly: true }
      yield* given(next("a", 0), output)
      yield* expect("the version after output", store.versions([id("a")]), { [id("a")]: 4 })
      yield* expect("the same output again", store.append([output]), ["conflict"])
    }
  },
  {
    name: "atomicity",
    promise: "an append that is refused leaves no commit, row, snapshot or key",
    *run({ store, scope, id, next, keyed, given }) {
      const first = keyed(next("a", 0), "taken")
      yield* given(first)
      const snapshot = { version: 2, body: "{}" }
      const refused = [
        { ...keyed(next("a", 0), "unused"), snapshot },
        { ...keyed(next("b", 0), "taken"), snapshot }
      ]
      yield* expect("a conflict and a taken key", store.append(refused), ["conflict", "key-taken"])
      yield* expect("the key of a conflict", store.findKey(scope, "unused"), undefined)
      yield* expect("the versions", store.versions([id("a"), id("b")]), { [id("a")]: 2 })
      yield* expect("the tasks", store.load([id("a"), id("b")]), { [id("a")]: { tail: [first.commit] } })
    }
  },
  {
    name: "races",
    promise: "of appends that race for one version, exactly one is stored",
    *run(fixture) {
      const { next, log } = fixture
      const winners = [
        ...(yield* race(
          fixture,
          eight(() => next("a", 0))
        )),
        ...(yield* race(
          fixture,
          eight(() => next("a", 2))
        ))
      ]
      yield* expect(
        "the winners' versions",
        Effect.succeed(winners.map(({ commit }) => commit.version)),
        [2, 4]
      )
      yield* expect(
        "the log",
        log("a"),
        winners.map(({ commit }) => commit)
      )
    }
  },
  {
    name: "keys",
    promise: "a key is stored once, in a group and in a race, and a conflict is noticed before a taken key",
    *run(fixture) {
      const { store, scope, next, keyed } = fixture
      const first = keyed(next("a", 0), "key")
      yield* expect("one key twice in a group", store.append([first, keyed(next("b", 0), "key")]), [
        "appended",
        "key-taken"
      ])
      yield* expect("findKey", store.findKey(scope, "key"), first.key)
      yield* expect("a keyed append sent again", store.append([first]), ["conflict"])
      const winners = yield* race(
        fixture,
        eight((index) => keyed(next(`racer-${index}`, 0), "raced"))
      )
      yield* expect(
        "a raced key",
        Effect.map(store.findKey(scope, "raced"), Array.of),
        winners.map(({ key }) => key)
      )
    }
  },
  {
    name: "honest conflicts",
    promise: "an append to a task that is held, but has not moved on, waits and is stored",
    *run({ store, id, next, given }) {
      yield* given(next("a", 0))
      const held = yield* Deferred.make<void>()
      const waiting = yield* Effect.forkChild(
        Effect.andThen(Deferred.await(held), store.append([next("a", 2)]))
      )
      yield* store.exclusively(id("a"), Effect.andThen(Deferred.succeed(held, undefined), Effect.sleep(50)))
      yield* expect("the append that waited", Fiber.join(waiting), ["appended"])
    }
  },
  {
    name: "exclusive writes",
    promise: "no other append gets in while a task is held exclusively",
    *run({ store, id, next, given, log }) {
      const [first, own] = [next("a", 0), next("a", 2)]
      yield* given(first)
      const held = yield* Deferred.make<void>()
      const rival = yield* Effect.forkChild(
        Effect.andThen(Deferred.await(held), store.append([next("a", 2)]))
      )
      const append = Deferred.succeed(held, undefined).pipe(
        Effect.andThen(Effect.sleep(50)),
        Effect.andThen(store.append([own]))
      )
      yield* expect("the holder's append", store.exclusively(id("a"), append), ["appended"])
      yield* expect("the rival's append", Fiber.join(rival), ["conflict"])
      yield* expect("the log", log("a"), [first.commit, own.commit])
    }
  }
]
