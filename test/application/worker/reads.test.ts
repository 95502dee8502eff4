import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { textOf } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"
import { message } from "../../support/rpc.ts"

const agent = {
  name: "Reader",
  description: "Counts the tasks that it is asked to read",
  run: (turn) => {
    const read = { earlier: turn.earlierTasks(), referenced: turn.referencedTasks }[turn.text]
    return read ? Effect.flatMap(read, (tasks) => turn.complete(String(tasks.length))) : Effect.void
  }
}

test("a turn reads no more of other tasks than one task may weigh", async () => {
  const { engine, run } = await startEngine(agent, { limits: { logBytes: 100_000 } })
  const contextId = crypto.randomUUID()
  const send = async (text, details) =>
    (await run(engine.send({ message: message(text, { contextId, ...details }) }))).task
  const ids = []
  for (let count = 0; count < 3; count++) ids.push((await send("x".repeat(40_000))).id)

  expect(textOf((await send("earlier")).status.message)).toBe("2")
  expect(textOf((await send("referenced", { referenceTaskIds: ids.slice(1) })).status.message)).toBe("2")
  expect((await send("referenced", { referenceTaskIds: ids })).status.state).toBe("TASK_STATE_FAILED")
})
