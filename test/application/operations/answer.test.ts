import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { message, result } from "../../support/rpc.ts"

const large = "x".repeat(40_000)

test.each(["all", "api"])(
  "on a node of role %s, a task can be canceled whose blocking send fills its caller's share of memory",
  async (role) => {
    const { url, engine, run } = await listen(demo, { role, limits: { transferBytes: 100_000 } })
    const parts = [{ text: "sleep 600000" }, { text: large }]
    const sent = result(url, "SendMessage", { message: message("", { parts }) })
    await expect.poll(async () => (await run(engine.list())).tasks).toHaveLength(1)
    const [{ id }] = (await run(engine.list())).tasks
    const canceled = await result(url, "CancelTask", { id })
    expect(canceled.status.state).toBe("TASK_STATE_CANCELED")
    expect((await sent).task).toEqual(canceled)
  }
)

test("blocking sends whose turns run here leave their caller's share to other calls", async () => {
  const { url, engine, run } = await listen(demo, { limits: { transferBytes: 100_000 } })
  const parts = [{ text: "sleep 600000" }, { text: large }]
  const sent = [1, 2].map(() => result(url, "SendMessage", { message: message("", { parts }) }))
  await expect.poll(async () => (await run(engine.list())).tasks).toHaveLength(2)
  for (const { id } of (await run(engine.list())).tasks) {
    expect((await result(url, "GetTask", { id })).history[0].parts).toEqual(parts)
    await run(engine.cancel({ id }))
  }
  await Promise.all(sent)
})
