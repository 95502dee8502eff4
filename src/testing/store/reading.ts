import * as Effect from "effect/Effect"
import type { ListQuery } from "../../ports/store/task-store.ts"
import { expect, type Fixture, present, type StoreCheck } from "./fixture.ts"

const listed = ({ store, scope, id }: Fixture, query: Partial<ListQuery>) =>
  Effect.map(store.list({ scope, limit: 100, ...query }), ({ entries, total }) => ({
    names: entries.map((entry) => entry.id.slice(id("").length)).join(" "),
    total
  }))

export const readingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "ordering",
    promise: "commits come back in order, from any version, a page at a time",
    *run({ store, id, next, given, log }) {
      const appends = Array.from({ length: 12 }, (_, index) => next("a", 2 * index))
      yield* given(...appends, next("b", 0))
      const commits = appends.map(({ commit }) => commit)
      yield* expect("the log", log("a"), commits)
      yield* expect("three commits after version 8", store.commits(id("a"), 8, 3), commits.slice(4, 7))
      yield* expect(
        "the commits after a version inside one",
        store.commits(id("a"), 21, 9),
        commits.slice(10)
      )
      yield* expect("the log of a missing task", log("missing"), [])
    }
  },
  {
    name: "snapshots",
    promise: "a task loads as its latest snapshot and exactly the commits after it",
    *run({ store, id, next, given }) {
      const snapshot = { version: 4, body: '"second"' }
      const [tail, only] = [next("a", 4), next("b", 0)]
      yield* given(
        { ...next("a", 0), snapshot: { version: 2, body: '"first"' } },
        { ...next("a", 2), snapshot },
        tail,
        only
      )
      yield* expect("load", store.load([id("a"), id("b"), id("missing")]), {
        [id("a")]: { snapshot, tail: [tail.commit] },
        [id("b")]: { tail: [only.commit] }
      })
    }
  },
  {
    name: "probing",
    promise: "a store that takes writes passes its probe, from several nodes at once",
    *run({ store }) {
      const probe = yield* present("TaskStore.probe", store.probe)
      yield* expect(
        "three probes",
        Effect.isSuccess(Effect.all([probe, probe, probe], { concurrency: 3 })),
        true
      )
    }
  },
  {
    name: "exact text",
    promise: "a body comes back as it went in",
    *run({ store, id, next, given, log }) {
      const body = `{"b":1,  "a":${JSON.stringify(`é漢😀 \0 \ud800 ' ? $1 \\ \r\n${"x".repeat(100_000)}`)},"n":1.0}`
      const append = { ...next("a", 0, {}, body), snapshot: { version: 2, body } }
      yield* given(append)
      yield* expect("the log", log("a"), [append.commit])
      yield* expect("load", store.load([id("a")]), { [id("a")]: { snapshot: append.snapshot, tail: [] } })
    }
  },
  {
    name: "scoping",
    promise: "agents, tenants, owners, ids and contexts are told apart, by case and by trailing space too",
    *run(fixture) {
      const { store, scope, id, next, keyed, given } = fixture
      const others = [
        { agent: `${scope.agent}2` },
        { tenant: "Tenant" },
        { owner: "owner " },
        { tenant: "tenanto", owner: "wner" }
      ]
      yield* given(
        keyed(next("a", 0), "key"),
        keyed(next("A", 0, { contextId: "Context" }), "KEY"),
        next("b", 0, { contextId: "context " })
      )
      yield* given(
        ...others.map((other, index) =>
          keyed(next(`other-${index}`, 0, { scope: { ...scope, ...other } }), "key")
        )
      )
      yield* expect("the scope's list", listed(fixture, {}), { names: "b a A", total: 3 })
      yield* expect("one context's list", listed(fixture, { contextId: "context" }), { names: "a", total: 1 })
      yield* expect(
        "the scope's key",
        Effect.map(store.findKey(scope, "key"), (found) => found?.taskId),
        id("a")
      )
      yield* expect("an id in another case", store.versions([id("B"), id("b ")]), {})
    }
  },
  {
    name: "paging",
    promise: "lists are filtered and paged by latest status, newest first, with ties broken by id",
    *run(fixture) {
      const { id, next, given } = fixture
      const state = "TASK_STATE_COMPLETED"
      const at = (offset: number) => ({ statusAt: 1_800_000_000_000 + offset })
      yield* given(
        next("a", 0, at(1)),
        next("b", 0, at(2)),
        next("d", 0, { ...at(2), state }),
        next("c", 0, at(2)),
        next("e", 0, at(0))
      )
      yield* given(next("a", 2, { ...at(3), state }), next("hidden", 0, { ...at(2), listed: false }))
      yield* expect("the first page", listed(fixture, { limit: 2 }), { names: "a d", total: 5 })
      yield* expect("the next page", listed(fixture, { limit: 2, after: { ...at(2), id: id("d") } }), {
        names: "c b",
        total: 5
      })
      yield* expect("the last page", listed(fixture, { limit: 2, after: { ...at(2), id: id("b") } }), {
        names: "e",
        total: 5
      })
      yield* expect("one state", listed(fixture, { state }), { names: "a d", total: 2 })
      yield* expect("from a time on", listed(fixture, { statusAtOrAfter: at(2).statusAt }), {
        names: "a d c b",
        total: 4
      })
      const queries = [
        {},
        { state },
        { statusAtOrAfter: at(2).statusAt },
        { scope: { ...fixture.scope, owner: "other" } }
      ] as const
      yield* given(next("other", 0, { scope: queries[3].scope }))
      yield* expect(
        "the totals of lists that are asked for at once",
        Effect.forEach(
          queries,
          (query) => Effect.map(listed(fixture, { ...query, limit: 1 }), ({ total }) => total),
          { concurrency: "unbounded" }
        ),
        [5, 2, 4, 1]
      )
    }
  }
]
