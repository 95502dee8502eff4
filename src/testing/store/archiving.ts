import * as Effect from "effect/Effect"
import { Archive, type BrowseQuery, type IdRange, type ScannedTask } from "../../ports/store/archive.ts"
import type { KeyRecord } from "../../ports/store/task-store.ts"
import { expect, type StoreCheck } from "./fixture.ts"

/** A store chooses the size of its batches. */
const scanAll = Effect.fnUntraced(function* (archive: Archive["Service"], { after, before }: IdRange) {
  const tasks: Array<ScannedTask> = []
  for (;;) {
    const batch = yield* archive.scan({ after: tasks.at(-1)?.taskId ?? after, before })
    tasks.push(...batch)
    if (batch.length === 0 || tasks.length > 100) return tasks
  }
})

const snapshot = { version: 2, body: "{}" }

export const archivingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "scanning",
    promise: "a range of ids gives its tasks whole and in order, without its ends",
    *run({ port, range, id, next, given }) {
      const archive = yield* port(Archive)
      const [first, second] = [next("b", 0), next("b", 2, { waitingSince: 7, resumeVersion: "", crashes: 2 })]
      const other = next("c", 0, { worker: "worker", listed: false })
      yield* given(other, next("a", 0), { ...first, snapshot }, second, next("d", 0))
      const inner = { after: id("a"), before: id("d") }
      yield* expect("a scan", scanAll(archive, inner), [
        { taskId: id("b"), row: second.row, snapshot, commits: [first.commit, second.commit] },
        { taskId: id("c"), row: other.row, commits: [other.commit] }
      ])
      yield* expect("the counts", Effect.forEach([range, inner], archive.count), [4, 2])
      const atOffsets = Effect.forEach([0, 1, 2], (offset) => archive.idAtOffset(inner, offset))
      yield* expect("the ids at offsets", atOffsets, [id("b"), id("c"), undefined])
      yield* expect("an outline", archive.outline(id("b")), { row: second.row, snapshot, logEnd: 4 })
      yield* expect("the outline of a missing task", archive.outline(id("missing")), undefined)
      yield* expect("the tips", archive.tips([id("b"), id("missing")]), {
        [id("b")]: { version: 4, hash: second.commit.hash, hasRow: true }
      })
    }
  },
  {
    name: "restoring",
    promise:
      "a log that ends where it is expected to is added to, and its row and snapshot are replaced or removed",
    *run({ port, store, range, id, next, given, log }) {
      const archive = yield* port(Archive)
      const taskId = id("a")
      const [first, second] = [next("a", 0), next("a", 2)]
      const bare = { taskId, commits: [], row: undefined, snapshot: undefined }
      const expectNoRow = Effect.fnUntraced(function* (commits: ReadonlyArray<unknown>) {
        yield* expect("a scan of a log without a row", scanAll(archive, range), [{ taskId, commits }])
        yield* expect("the version of a log without a row", store.versions([taskId]), {})
        yield* expect(
          "hasRow",
          Effect.map(archive.tips([taskId]), (tips) => tips.get(taskId)?.hasRow),
          false
        )
      })
      yield* expect(
        "a log's first part",
        archive.restore([{ ...bare, logEnd: 0, commits: [first.commit] }]),
        [true]
      )
      yield* expectNoRow([first.commit])

      const rest = { taskId, logEnd: 2, commits: [second.commit], row: second.row, snapshot }
      const stale = { ...bare, taskId: id("b"), logEnd: 2, commits: [next("b", 2).commit] }
      yield* expect("the rest, beside one for another end", archive.restore([stale, rest]), [false, true])
      yield* expect("the same again", archive.restore([rest]), [false])
      yield* expect("the log", log("a"), [first.commit, second.commit])
      yield* expect("the task", archive.outline(taskId), { row: second.row, snapshot, logEnd: 4 })

      const third = next("a", 4)
      yield* given(third)
      const row = { ...third.row, contextId: "mended" }
      yield* archive.restore([{ ...bare, logEnd: 6, row }])
      yield* expect("a new row and no snapshot", archive.outline(taskId), { row, logEnd: 6 })
      yield* archive.restore([{ ...bare, logEnd: 6 }])
      yield* expectNoRow([first.commit, second.commit, third.commit])
    }
  },
  {
    name: "browsing",
    promise: "rows of every scope come by id, descending, and by each filter",
    *run({ port, scope, id, next, given }) {
      const archive = yield* port(Archive)
      yield* given(
        next("b", 0, { scope: { ...scope, tenant: "other" } }),
        next("a", 0, { state: "TASK_STATE_FAILED", listed: false }),
        next("d", 0, { scope: { ...scope, agent: `${scope.agent}2` } }),
        next("c", 0, { contextId: "other" })
      )
      const cases: ReadonlyArray<readonly [Partial<BrowseQuery>, ...names: Array<string>]> = [
        [{}, "d", "c", "b", "a"],
        [{ before: id("d"), limit: 2 }, "c", "b"],
        [{ idPrefix: id("b") }, "b"],
        [{ state: "TASK_STATE_FAILED" }, "a"],
        [{ tenant: "other" }, "b"],
        [{ contextId: "other" }, "c"],
        [{ agent: `${scope.agent}2` }, "d"]
      ]
      for (const [query, ...names] of cases) {
        const rows = archive.browse({ idPrefix: id(""), limit: 10, ...query })
        const ids = Effect.map(rows, (found) => found.map((row) => row.id))
        yield* expect(`browsing by ${JSON.stringify(query)}`, ids, names.map(id))
      }
    }
  },
  {
    name: "moving keys",
    promise: "keys are restored unless they are taken, and pages of them give each once",
    *run({ port, store, scope, id }) {
      const archive = yield* port(Archive)
      const record = (owner: string, task: string): KeyRecord => ({
        key: id("key"),
        scope: { ...scope, owner },
        fingerprint: "fingerprint",
        taskId: id(task),
        createdAt: 1_800_000_000_000
      })
      const [a, b, c] = [record("a", "a"), record("b", "b"), record("c", "c")]
      yield* expect("restoring a key twice at once", archive.restoreKeys([a, record("a", "late"), b]), [
        undefined,
        a,
        undefined
      ])
      yield* expect("restoring a taken key", archive.restoreKeys([record("b", "late"), c]), [b, undefined])
      yield* expect("a restored key", store.findKey(b.scope, b.key), b)

      const owners: Array<string> = []
      for (
        let page = yield* archive.keys(undefined, 2);
        page.length > 0 && owners.length < 9;
        page = yield* archive.keys(page.at(-1), 2)
      )
        owners.push(...page.flatMap((one) => (one.key === a.key ? one.scope.owner : [])))
      yield* expect("the owners of one key, page by page", Effect.succeed(owners.sort()), ["a", "b", "c"])
    }
  }
]
