import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { rebuild } from "../../../src/audit.ts"
import { pushStatus } from "../../../src/index.ts"
import { query } from "../../support/databases.ts"
import { sqliteStore } from "../../support/process.ts"
import { eventually, startPushing, startWebhook, upTo } from "./support.ts"

test("a webhook goes on from its cursor after its task's projections were dropped and rebuilt", async () => {
  const hook = await startWebhook()
  const url = sqliteStore()
  const { run, send } = await startPushing({ url })
  const { id: taskId } = await send("ask", { url: hook.url })
  await eventually(async () => expect(await run(pushStatus(taskId))).toMatchObject([{ state: "up-to-date" }]))
  await query(url, "DELETE FROM a2a_tasks")
  expect(await run(Stream.runCollect(rebuild()))).toMatchObject([{ taskId, outcome: "rebuilt" }])

  await send("hello", undefined, { taskId })
  await hook.completed()
  expect(hook.generations()).toEqual(upTo(6))
})
