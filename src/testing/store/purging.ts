import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { ConsumerStore } from "../../ports/store/consumer-store.ts"
import { PushStore } from "../../ports/store/push-store.ts"
import { type Purged, Retention, type Sweep } from "../../ports/store/retention.ts"
import { expect, type Fixture, type StoreCheck } from "./fixture.ts"

const old = { state: "TASK_STATE_COMPLETED", statusAt: 99 } as const
const nothing: Purged = { tasks: 0, held: 0, keys: 0 }

/** Sweeps the fixture's agent of what ended before 100, and of all keys, and gives the totals. */
const purgeOf = ({ port, scope }: Fixture) =>
  Effect.map(
    port(Retention),
    (retention) =>
      (sweep: Partial<Sweep> = {}) =>
        Stream.runFold(
          retention.purge({
            tasksEndedBefore: 100,
            keysCreatedBefore: 4e12,
            agents: [scope.agent],
            ...sweep
          }),
          () => nothing,
          (sum, { tasks, held, keys }) => ({
            tasks: sum.tasks + tasks,
            held: sum.held + held,
            keys: sum.keys + keys
          })
        )
  )

export const purgingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "purging",
    promise: "old terminal tasks go whole, a key never before its task, and a dry run only counts",
    *run(fixture) {
      const { store, scope, id, next, keyed, given, log } = fixture
      const purge = yield* purgeOf(fixture)
      yield* given(
        { ...keyed(next("old", 0, old), "old"), snapshot: { version: 2, body: "{}" } },
        keyed(next("recent", 0, { ...old, statusAt: 100 }), "recent"),
        next("parked", 0, { ...old, state: "TASK_STATE_INPUT_REQUIRED" }),
        next("another's", 0, { ...old, scope: { ...scope, agent: `${scope.agent}2` } })
      )
      const kept = ["recent", "parked", "another's"].map(id)
      const left = Effect.map(store.versions([id("old"), ...kept]), ({ size }) => size)
      const keysLeft = Effect.forEach(["old", "recent"], (key) =>
        Effect.map(store.findKey(scope, key), Boolean)
      )
      yield* expect("a dry run", purge({ dryRun: true }), { ...nothing, tasks: 1, keys: 1 })
      yield* expect("counting the tasks after a dry run", left, 4)
      yield* expect("a purge that keeps keys", purge({ keysCreatedBefore: 0 }), { ...nothing, tasks: 1 })
      yield* expect("counting the tasks after a purge", left, 3)
      yield* expect(
        "the purged task",
        Effect.all([store.load([id("old")]), log("old")]).pipe(
          Effect.map(([{ size }, commits]) => [size, commits])
        ),
        [0, []]
      )
      yield* expect("a purge of keys", purge(), { ...nothing, keys: 1 })
      yield* expect("looking for the keys", keysLeft, [false, true])
    }
  },
  {
    name: "purging with webhooks",
    promise: "a task stays while a webhook is owed some of it, and takes its webhooks along",
    *run(fixture) {
      const { port, id, next, given, webhook } = fixture
      const [purge, push] = [yield* purgeOf(fixture), yield* port(PushStore)]
      yield* given({ ...next("a", 0, old), push: webhook("a") })
      yield* expect("a purge while a webhook is due", purge(), { ...nothing, held: 1 })
      yield* push.change([id("a")], () => [webhook("a", { gaveUpAt: 1 })])
      yield* expect("a purge once it has given up", purge(), { ...nothing, tasks: 1 })
      yield* expect("the purged task's webhooks", push.webhooksOf(id("a")), [])
    }
  },
  {
    name: "purging with consumers",
    promise: "a task stays until every consumer has finished it",
    *run(fixture) {
      const { port, consumer, id, next, given } = fixture
      const [purge, consumers] = [yield* purgeOf(fixture), yield* port(ConsumerStore)]
      const name = yield* consumer("usage")
      const advance = (finished: boolean) =>
        consumers.advance(name, "node", [{ taskId: id("a"), version: 2, finished }])
      yield* Effect.andThen(given(next("a", 0, old)), consumers.hold(name, "node", 60_000))
      yield* expect("a purge before the consumer has seen it", purge(), { ...nothing, held: 1 })
      yield* expect("a purge before it has finished", Effect.andThen(advance(false), purge()), {
        ...nothing,
        held: 1
      })
      yield* expect("a purge once it has", Effect.andThen(advance(true), purge()), { ...nothing, tasks: 1 })
    }
  }
]
