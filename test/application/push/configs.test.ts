import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { MemoryStore, PushStore } from "../../../src/index.ts"
import { describeStores, freshStore, storeKinds } from "../../support/databases.ts"
import { startEngine } from "../../support/engine.ts"
import { sendRequest, startPushing, startWebhook } from "./support.ts"

describeStores(storeKinds, (kind) => {
  test("a configuration is created, read, replaced, listed by pages and deleted", async () => {
    const { url } = await startWebhook()
    const { engine, run, send } = await startPushing({ url: await freshStore(kind) })
    const { id: taskId } = await send("hello")
    const secret = { token: "t", authentication: { scheme: "Bearer", credentials: "c" } }

    const created = await run(engine.createPushConfig({ taskId, url, ...secret }))
    expect(created).toEqual({ id: expect.any(String), taskId, url, ...secret })
    expect(await run(engine.getPushConfig({ taskId, id: created.id }))).toEqual(created)
    await run(engine.deletePushConfig({ taskId, id: created.id }))
    await run(engine.deletePushConfig({ taskId, id: created.id }))
    expect(await run(Effect.flip(engine.getPushConfig({ taskId, id: created.id })))).toMatchObject({
      _tag: "TaskNotFound"
    })

    for (const id of ["é", "a", "A", "a "])
      await run(engine.createPushConfig({ taskId, id, url, token: "old" }))
    await run(engine.createPushConfig({ taskId, id: "a", url: `${url}/2` }))
    const first = await run(engine.listPushConfigs({ taskId, pageSize: 3 }))
    const second = await run(engine.listPushConfigs({ taskId, pageSize: 3, pageToken: first.nextPageToken }))
    expect([...first.configs, ...second.configs].map(({ id }) => id)).toEqual(["A", "a", "a ", "é"])
    expect(first.configs[1]).toEqual({ taskId, id: "a", url: `${url}/2` })
    expect(second.nextPageToken).toBe("")
  })

  test("racing registrations cannot pass the cap, and a replacement needs no room", async () => {
    const { url } = await startWebhook()
    const { engine, run, send } = await startPushing({
      url: await freshStore(kind),
      limits: { pushConfigsPerTask: 3 }
    })
    const { id: taskId } = await send("ask")
    const create = (id) => run(Effect.result(engine.createPushConfig({ taskId, id, url })))
    const results = await Promise.all(["a", "b", "c", "d", "e", "f"].map(create))
    expect(results.flatMap(({ failure }) => failure?.message ?? [])).toEqual(
      Array(3).fill("A task may have at most 3 push configurations")
    )
    const { configs } = await run(engine.listPushConfigs({ taskId }))
    expect(configs).toHaveLength(3)

    await expect(send("hello", { id: "g", url }, { taskId })).rejects.toMatchObject({
      _tag: "UnsupportedOperation"
    })
    expect((await send("hello", { id: configs[0].id, url }, { taskId })).status.state).toBe(
      "TASK_STATE_COMPLETED"
    )
  })
})

test("another caller's task looks like a missing one", async () => {
  const { url } = await startWebhook()
  const { engine, run, send } = await startPushing()
  const task = await send("ask", { id: "mine", url })
  const stranger = { caller: { subject: "stranger", tenants: "all" } }
  for (const operation of ["createPushConfig", "getPushConfig", "listPushConfigs", "deletePushConfig"]) {
    for (const taskId of [task.id, "missing"]) {
      const error = await run(Effect.flip(engine[operation]({ taskId, id: "mine", url }, stranger)))
      expect([error._tag, error.message]).toEqual(["TaskNotFound", "Task not found"])
    }
  }
  expect((await run(engine.listPushConfigs({ taskId: task.id }))).configs).toHaveLength(1)
})

test.each([
  ["url", ({ port }) => ({ url: `ftp://127.0.0.1:${port}/` })],
  ["url", () => ({ url: "/hook" })],
  ["url", ({ url }) => ({ url: `${url}\r\nX-More: 1` })],
  ["url", ({ port }) => ({ url: `http://me:secret@127.0.0.1:${port}/` })],
  ["url", ({ url }) => ({ url: url.padEnd(8193, "x") })],
  ["token", () => ({ token: "secret\r\nX-More: 1" })],
  ["token", () => ({ token: "secret€" })],
  ["authentication.scheme", () => ({ authentication: { scheme: "Bearer\nsecret" } })],
  ["authentication.credentials", () => ({ authentication: { scheme: "Bearer", credentials: "secret\n" } })]
])("a bad %s is refused by name, and its send makes no task", async (field, fault) => {
  const hook = await startWebhook()
  const { engine, run, send } = await startPushing()
  const config = { url: hook.url, ...fault(hook) }
  const onSend = await run(Effect.flip(engine.send(sendRequest("hello", config))))
  expect(onSend.violations).toMatchObject([{ field: `configuration.taskPushNotificationConfig.${field}` }])
  expect((await run(engine.list())).tasks).toEqual([])

  const onCreate = await run(
    Effect.flip(engine.createPushConfig({ ...config, taskId: (await send("ask")).id }))
  )
  expect(onCreate.violations).toMatchObject([{ field }])
  expect(onCreate.message).not.toContain("secret")
})

test("a create without a task, and a page token of no page, are refused", async () => {
  const { url } = await startWebhook()
  const { engine, run, send } = await startPushing()
  const { id: taskId } = await send("hello")
  expect((await run(Effect.flip(engine.createPushConfig({ url })))).violations).toMatchObject([
    { field: "taskId" }
  ])
  expect(
    (await run(Effect.flip(engine.listPushConfigs({ taskId, pageToken: "?" })))).violations
  ).toMatchObject([{ field: "pageToken" }])
})

test("a store without a PushStore serves only agents that declare no push", async () => {
  const store = Layer.effectContext(Effect.map(Layer.build(MemoryStore.layer), Context.omit(PushStore)))
  await expect(startEngine(demo, { store })).rejects.toThrow(
    "The agent Demo declares pushNotifications, and this store provides no PushStore"
  )
  const { engine, run } = await startEngine({ ...demo, pushNotifications: false }, { store })
  expect((await run(engine.send("hello"))).task.status.state).toBe("TASK_STATE_COMPLETED")
})
