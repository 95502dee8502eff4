import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { audit } from "../../../src/audit.ts"
import { MemoryStore } from "../../../src/index.ts"
import { TaskStore } from "../../../src/ports/store/task-store.ts"
import { startEngine } from "../../support/engine.ts"

const large = "x".repeat(2 ** 21)

const agent = {
  name: "Large",
  description: "Puts a large text where it is told to",
  run: Effect.fnUntraced(function* (turn) {
    const where = turn.message.parts[0].text
    yield* turn.status("begun", { metadata: { begun: true } })
    yield* turn.artifact("answer", where === "artifact" ? large : "small")
    yield* turn.step("pause", Effect.void)
    yield* turn.complete(where === "status" ? large : "done", { metadata: { where } })
  })
}

/** An engine whose store counts the bytes that are read from it. */
const countingEngine = async () => {
  const read = { bytes: 0 }
  const count = (bodies) => bodies.forEach((one) => (read.bytes += one?.body.length ?? 0))
  const counting = Layer.effect(
    TaskStore,
    Effect.map(TaskStore, (store) => ({
      ...store,
      load: (ids) =>
        Effect.tap(store.load(ids), (tasks) =>
          Effect.sync(() => tasks.forEach(({ snapshot, tail }) => count([snapshot, ...tail])))
        ),
      commits: (...query) =>
        Effect.tap(store.commits(...query), (commits) => Effect.sync(() => count(commits)))
    }))
  )
  return { read, ...(await startEngine(agent, { store: Layer.provideMerge(counting, MemoryStore.layer) })) }
}

test.each([
  ["artifact", {}, false],
  ["artifact", { includeArtifacts: true }, true],
  ["history", { historyLength: 0 }, false],
  ["history", { historyLength: 1 }, true],
  ["status", { historyLength: 0 }, true]
])(
  "a task with a large %s, listed with %o, is as a get shows it; its log is read: %s",
  async (where, trim, isRead) => {
    const { engine, run, read } = await countingEngine()
    const { task } = await run(engine.send([{ text: where }, { text: where === "history" ? large : "" }]))
    const { artifacts, ...got } = await run(engine.get({ id: task.id, historyLength: trim.historyLength }))
    read.bytes = 0
    const { tasks } = await run(engine.list(trim))
    expect(tasks).toEqual([trim.includeArtifacts ? { ...got, artifacts } : got])
    expect(got.metadata).toEqual({ begun: true, where })
    expect(read.bytes > 10_000).toBe(isRead)
    expect(await run(Stream.runCollect(audit()))).toEqual([{ taskId: task.id, findings: [] }])
  }
)
