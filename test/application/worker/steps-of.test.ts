import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { Agent } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"

it("a turn reads the steps of its caller's tasks, and of no other's", async () => {
  const { engine, run } = await startEngine(
    Agent.make({
      name: "Reader",
      description: "Reads the steps of the task that it is given",
      run: Effect.fn(function* (turn) {
        yield* turn.step("note", Effect.succeed("private"))
        yield* turn.artifact("answer", { data: yield* turn.stepsOf(turn.text) })
      })
    })
  )
  const send = async (text, subject) =>
    (await run(engine.send(text, { caller: { subject, tenants: [""] } }))).task
  const { id } = await send("none", "ada")
  const seenBy = async (subject) => (await send(id, subject)).artifacts[0].parts[0].data
  expect([await seenBy("ada"), await seenBy("bob")]).toEqual([[{ name: "note", value: "private" }], []])
})
