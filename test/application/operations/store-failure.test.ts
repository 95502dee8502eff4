import { Context, Effect, Layer } from "effect"
import { expect, it } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Agent, failureClassOf, MemoryStore, StoreError, TaskStore, textOf } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"

/** A store that cannot take any group in which a commit holds the word "poison". */
const poisoned = (failure) =>
  Layer.flatMap(MemoryStore.layer, (context) => {
    const store = Context.get(context, TaskStore)
    const append = (appends) =>
      appends.some(({ commit }) => commit.body.includes("poison")) ? failure : store.append(appends)
    return Layer.succeedContext(Context.add(context, TaskStore, { ...store, append }))
  })

const agent = Agent.make({
  ...demo,
  run: (turn) =>
    turn.text === "emit it"
      ? Effect.andThen(turn.append("answer", "poison"), turn.append("answer", "more"))
      : demo.run(turn)
})

it.each([
  ["rejects", Effect.fail(new StoreError({ kind: "rejected", message: "secret" }))],
  ["dies on", Effect.die(new Error("secret"))]
])(
  "fails only the task whose commit the store %s, and never completes it with a piece missing",
  async (_, failure) => {
    const { engine, run } = await startEngine(agent, { store: poisoned(failure) })
    const [refused, failed, sound] = await run(
      Effect.all([Effect.flip(engine.send("poison")), engine.send("emit it"), engine.send("hello")], {
        concurrency: 3
      })
    )
    expect(refused).toMatchObject({ _tag: "InternalError", message: "The task store failed" })
    expect([failureClassOf(failed.task.status), failed.task.artifacts]).toEqual(["internal", undefined])
    expect(textOf(sound)).toBe("hello")
    expect((await run(engine.list())).totalSize).toBe(2)
  }
)
