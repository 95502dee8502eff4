import { Context, Effect, Layer } from "effect"
import { expect, it } from "vitest"
import { Leases, MemoryStore, TaskStore } from "../../src/index.ts"
import { storeFromUrl } from "../../src/wiring/stores.ts"
import { checkStore } from "../../src/testing.ts"
import { sqliteStore } from "../support/process.ts"

const failedChecks = async (layer) => {
  const { verdicts, passed } = await Effect.runPromise(checkStore(layer))
  const failed = verdicts.filter(({ outcome }) => outcome !== "passed")
  expect(passed).toBe(failed.length === 0)
  return failed
}

it("passes the memory store", async () => expect(await failedChecks(MemoryStore.layer)).toEqual([]))

it("passes SQLite", async () => expect(await failedChecks(storeFromUrl(sqliteStore()))).toEqual([]))

const broken = (port, change) =>
  Layer.flatMap(MemoryStore.layer, (context) => {
    const sound = Context.get(context, port)
    return Layer.succeedContext(Context.add(context, port, { ...sound, ...change(sound) }))
  })

const rewriting = (change) => (store) => ({ append: (appends) => store.append(appends.map(change)) })

const atCurrentVersion = (store, appends) =>
  Effect.flatMap(store.versions(appends.map(({ row }) => row.id)), (versions) =>
    store.append(
      appends.map((append) => ({
        ...append,
        commit: { ...append.commit, after: versions.get(append.row.id) ?? 0 }
      }))
    )
  )

it.each([
  [
    "overwrites whatever the version",
    TaskStore,
    (store) => ({ append: (appends) => atCurrentVersion(store, appends) }),
    ["conflicts", "output", "atomicity", "races", "keys"]
  ],
  [
    "checks the version, and writes a moment later",
    TaskStore,
    (store) => ({
      append: Effect.fn(function* (appends) {
        if (appends.length > 1 || appends[0].key) return yield* store.append(appends)
        const [{ row, commit }] = appends
        if (((yield* store.versions([row.id])).get(row.id) ?? 0) !== commit.after) return ["conflict"]
        return yield* Effect.andThen(Effect.yieldNow, atCurrentVersion(store, appends))
      })
    }),
    ["races"]
  ],
  [
    "keeps the commit when its key is taken",
    TaskStore,
    (store) => ({
      append: (appends) =>
        Effect.tap(store.append(appends), (outcomes) =>
          store.append(
            appends
              .filter((_, index) => outcomes[index] === "key-taken")
              .map((append) => ({ ...append, key: undefined }))
          )
        )
    }),
    ["atomicity"]
  ],
  [
    "calls a held task a conflict",
    TaskStore,
    (store) => ({
      append: (appends) =>
        Effect.timeoutOrElse(store.append(appends), {
          duration: 1,
          orElse: () => Effect.succeed(["conflict"])
        })
    }),
    ["honest conflicts", "exclusive writes"]
  ],
  ["takes no lock", TaskStore, () => ({ exclusively: (_, effect) => effect }), ["exclusive writes"]],
  [
    "reformats JSON",
    TaskStore,
    rewriting((append) => ({
      ...append,
      commit: { ...append.commit, body: JSON.stringify(JSON.parse(append.commit.body)) }
    })),
    ["exact text"]
  ],
  [
    "folds the case of contexts",
    TaskStore,
    rewriting((append) => ({
      ...append,
      row: { ...append.row, contextId: append.row.contextId.toLowerCase() }
    })),
    ["scoping"]
  ],
  [
    "keeps only the first snapshot",
    TaskStore,
    rewriting((append) => (append.commit.after > 0 ? { ...append, snapshot: undefined } : append)),
    ["snapshots"]
  ],
  [
    "sorts versions as text",
    TaskStore,
    (store) => ({
      commits: (...args) =>
        Effect.map(store.commits(...args), (commits) =>
          commits.toSorted((a, b) => `${a.version}`.localeCompare(`${b.version}`))
        )
    }),
    ["ordering"]
  ],
  [
    "pages by time alone",
    TaskStore,
    (store) => ({
      list: (query) => store.list({ ...query, after: query.after && { ...query.after, id: "" } })
    }),
    ["paging"]
  ],
  [
    "never lets a lease run out",
    Leases,
    (leases) => ({ renew: (worker) => leases.renew(worker, 1e9) }),
    ["leases"]
  ],
  [
    "offers the newest first",
    Leases,
    (leases) => ({
      offerWaiting: (agents, limit) =>
        Effect.map(leases.offerWaiting(agents, 99), (ids) => ids.toReversed().slice(0, limit))
    }),
    ["waiting"]
  ]
])("fails a store that %s", async (_, port, change, expected) =>
  expect((await failedChecks(broken(port, change))).map(({ check }) => check)).toEqual(expected)
)
