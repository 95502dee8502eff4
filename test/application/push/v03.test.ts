import { ClientFactory } from "a2a-sdk-v03/client"
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { answerOf, pieces } from "../../support/rpc.ts"
import { startWebhook, upTo } from "./support.ts"

const sendWithOfficialClient = async (agent, text, pushNotificationConfig) => {
  const { url } = await listen(agent, { push: { allowPrivate: true } })
  const client = await new ClientFactory().createFromUrl(url)
  const message = { kind: "message", messageId: "1", role: "user", parts: [{ kind: "text", text }] }
  return {
    client,
    task: await client.sendMessage({ message, configuration: { blocking: true, pushNotificationConfig } })
  }
}

test("a 0.3 webhook gets the whole task as it was at each generation", async () => {
  const hook = await startWebhook()
  const { client, task } = await sendWithOfficialClient(demo, "chunks 3", { url: hook.url, token: "t0ken" })
  await hook.completed()

  expect(hook.generations()).toEqual(upTo(hook.accepted.length))
  expect(hook.accepted[0].headers).toMatchObject({
    "content-type": "application/json",
    "x-a2a-notification-token": "t0ken"
  })
  expect(hook.accepted[0].body).toMatchObject({ kind: "task", status: { state: "submitted" } })
  expect([...new Set(hook.accepted.map(({ body }) => answerOf(body)))]).toEqual([
    undefined,
    ...upTo(3).map((count) => pieces("chunk", count))
  ])
  expect(hook.accepted.at(-1).body).toEqual(task)
  expect(await client.getTaskPushNotificationConfig({ id: task.id })).toMatchObject({
    pushNotificationConfig: { id: task.id, url: hook.url }
  })
})

test("one that is behind a large task is not sent a snapshot for every chunk", async () => {
  const caughtUp = Promise.withResolvers()
  const hook = await startWebhook(() => caughtUp.promise)
  const run = (turn) => Effect.forEach(upTo(300), () => turn.append("answer", "x".repeat(10_000)))
  const { task } = await sendWithOfficialClient({ ...demo, run }, "go", { url: hook.url })
  caughtUp.resolve(200)
  await hook.completed()
  expect(hook.accepted.length).toBeLessThan(40)
  expect(hook.accepted.at(-1).body).toEqual(task)
})
