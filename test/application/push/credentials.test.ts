import { readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { query } from "../../support/databases.ts"
import { sqliteStore } from "../../support/process.ts"
import { eventually, givenUp, startPushing, startWebhook } from "./support.ts"

const [oldKey, newKey] = ["o".repeat(32), "n".repeat(32)]
const secrets = { token: "hush-token", authentication: { scheme: "Bearer", credentials: "hush-credentials" } }

/** A parked task whose webhook is up to date, in a store that no node has open. */
const registered = async (hook, keys) => {
  const url = sqliteStore()
  const { engine, run, send, runtime } = await startPushing({ url, push: { keys } })
  const { id: taskId } = await send("ask")
  await run(engine.createPushConfig({ taskId, id: "hook", url: hook.url, ...secrets }))
  await runtime.dispose()
  return { url, taskId }
}

const bytesOf = (url) => {
  const folder = dirname(url.slice("sqlite:".length))
  return readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), "latin1"))
    .join("")
}

test("without a key, credentials are in the webhook's row and not in the log", async () => {
  const hook = await startWebhook()
  const url = sqliteStore()
  await (await startPushing({ url })).send("hello", { url: hook.url, ...secrets })
  expect(JSON.stringify(await query(url, "SELECT * FROM a2a_webhooks"))).toContain("hush")
  expect(
    JSON.stringify(await query(url, "SELECT body FROM a2a_commits UNION SELECT body FROM a2a_snapshots"))
  ).not.toContain("hush")
})

test("with a key they are nowhere in the files, and an older key still opens them", async () => {
  const hook = await startWebhook()
  const { url, taskId } = await registered(hook, [oldKey])
  expect(bytesOf(url)).toContain(hook.url)
  expect(bytesOf(url)).not.toContain("hush")

  const { engine, run, send } = await startPushing({ url, push: { keys: [newKey, oldKey] } })
  expect(await run(engine.getPushConfig({ taskId, id: "hook" }))).toMatchObject(secrets)
  await send("hello", undefined, { taskId })
  await hook.completed()
  expect(hook.accepted[0].headers.authorization).toBe("Bearer hush-credentials")
})

test.each([
  ["under the wrong key", newKey, "url"],
  ["to a URL that was edited in the database", oldKey, "url || '/elsewhere'"]
])("nothing is posted %s", async (_, key, editedUrl) => {
  const hook = await startWebhook()
  const { url, taskId } = await registered(hook, [oldKey])
  await query(url, `UPDATE a2a_webhooks SET url = ${editedUrl}`)
  const { engine, run, send } = await startPushing({ url, push: { keys: [key], retryFor: 0 } })
  const lastError = "No configured push key opens the webhook's credentials"
  expect((await run(Effect.flip(engine.getPushConfig({ taskId, id: "hook" })))).message).toBe(lastError)
  await send("hello", undefined, { taskId })
  await eventually(async () => expect(await run(givenUp)).toMatchObject([{ lastError }]))
  expect(hook.requests).toEqual([])
})

test("a short key is refused at start", async () => {
  await expect(startPushing({ push: { keys: [oldKey.slice(1)] } })).rejects.toThrow("at least 32 characters")
})
