import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { afterAppend, PushStore, pushStatus, retryPushes } from "../../../src/index.ts"
import { describeStores, freshStore, query, sqlKinds, storeKinds } from "../../support/databases.ts"
import { eventually, givenUp, never, sendRequest, startPushing, startWebhook, upTo } from "./support.ts"

const backlog = PushStore.use((store) => store.backlog)

describeStores(storeKinds, (kind) => {
  test("a send's webhook gets exactly the stream's frames, in order, with its credentials", async () => {
    const hook = await startWebhook()
    const { engine, run } = await startPushing({ url: await freshStore(kind) })
    const config = {
      url: hook.url,
      token: "t0ken",
      authentication: { scheme: "Bearer", credentials: "s3cret" }
    }
    const frames = await run(Stream.runCollect(engine.stream(sendRequest("chunks 40 1", config))))
    await hook.completed()

    expect(hook.accepted.map(({ body, generation }) => ({ ...body, generation }))).toEqual(frames)
    expect(hook.accepted[0].headers).toMatchObject({
      "content-type": "application/a2a+json",
      authorization: "Bearer s3cret",
      "x-a2a-notification-token": "t0ken",
      "a2a-notification-token": "t0ken",
      "a2a-task-id": frames[0].task.id
    })
    await eventually(async () =>
      expect(await run(pushStatus(frames[0].task.id))).toMatchObject([
        { state: "up-to-date", delivered: frames.length }
      ])
    )
  })

  test("one that gave up is listed, stays quiet, and is sent the rest when retried", async () => {
    const hook = await startWebhook(({ generation }) => (generation < 3 ? 200 : 503))
    const { run, send } = await startPushing({ url: await freshStore(kind), push: { retryFor: 0 } })
    const task = await send("ask", { id: "hook", url: hook.url })
    await eventually(async () => expect(await run(givenUp)).toHaveLength(1))
    await send("hello", undefined, { taskId: task.id })
    expect(await run(givenUp)).toMatchObject([
      {
        taskId: task.id,
        id: "hook",
        state: "gave-up",
        delivered: 2,
        failures: 1,
        lastError: "The webhook answered 503"
      }
    ])

    hook.answer = () => 200
    expect(await run(retryPushes({ id: "another" }))).toEqual([])
    expect(await run(retryPushes())).toHaveLength(1)
    await hook.completed()
    expect(hook.generations()).toEqual(upTo(hook.accepted.length))
    expect(hook.requests).toHaveLength(hook.accepted.length + 1)
    expect(await run(givenUp)).toEqual([])
  })

  test("those that gave up are read in pages, and `due` can leave out an owner", async () => {
    const { engine, run } = await startPushing({
      url: await freshStore(kind),
      agent: { ...demo, pushNotifications: false }
    })
    const store = await run(PushStore)
    const sent = await Promise.all(
      ["ann", "bob"].map((subject) => run(engine.send("hello", { caller: { subject, tenants: "all" } })))
    )
    const taskIds = sent.map(({ task }) => task.id)
    const failed = (task, index) => ({
      ...afterAppend(
        [],
        {
          taskId: task.id,
          id: `${index}`,
          url: "http://hook.test/",
          credentials: null,
          protocolVersion: "1.0",
          cursor: { generation: 0, version: 0 }
        },
        task
      )[0],
      dueAt: null,
      gaveUpAt: task.now - (index % 3)
    })
    await run(store.change(taskIds, (_, task) => upTo(150).map((index) => failed(task, index))))

    const listed = await run(givenUp)
    expect(new Set(listed.map(({ taskId, id }) => taskId + id)).size).toBe(300)
    expect(listed.map(({ gaveUpAt }) => gaveUpAt)).toEqual(
      listed
        .map(({ gaveUpAt }) => gaveUpAt)
        .sort((a, b) => Date.parse(a) - Date.parse(b))
        .reverse()
    )
    expect(await run(retryPushes())).toEqual(listed)

    const due = await run(
      store.due({ agents: [demo.name], exceptHosts: [], exceptOwners: ["ann"], limit: 300 })
    )
    expect(due).toMatchObject(upTo(150).map(() => ({ taskId: taskIds[1], owner: "bob", host: "hook.test" })))
  })

  test("a server that never answers gets a bounded share, and delays no other", async () => {
    const [slow, quick] = [await startWebhook(never), await startWebhook()]
    const { run, send } = await startPushing({ url: await freshStore(kind), push: { timeout: "1 hour" } })
    await Promise.all(upTo(150).map(() => send("hello", { url: slow.url })))
    await eventually(() => expect(slow.requests.length).toBe(121))
    await send("hello", { url: quick.url })
    await quick.completed()
    expect(slow.requests).toHaveLength(121)
    await eventually(async () => expect(await run(backlog)).toBe(150 * quick.accepted.length))
  })
})

describeStores(sqlKinds, (kind) => {
  test("two nodes never interleave, and miss nothing while registrations and appends race", async () => {
    const posting = new Set()
    const overlaps = []
    const hook = await startWebhook(async ({ headers, path }) => {
      const webhook = headers["a2a-task-id"] + path
      if (posting.has(webhook)) overlaps.push(webhook)
      posting.add(webhook)
      await new Promise(setImmediate)
      posting.delete(webhook)
      return 200
    })
    const url = await freshStore(kind)
    const nodes = [await startPushing({ url }), await startPushing({ url })]
    const tasks = await Promise.all(
      upTo(12).map(async (index) => {
        const [here, there] = index % 2 ? nodes : nodes.toReversed()
        const { id: taskId } = await here.send("ask")
        await there.run(there.engine.createPushConfig({ taskId, url: `${hook.url}/before` }))
        await Promise.all([
          here.send(`chunks 12 ${index % 4}`, undefined, { taskId }),
          there.run(there.engine.createPushConfig({ taskId, url: `${hook.url}/during` }))
        ])
        const resumed = here.engine.subscribe({ id: taskId }, { serviceParameters: { "last-event-id": "1" } })
        return { taskId, last: (await here.run(Stream.runCollect(resumed))).at(-1).generation }
      })
    )
    for (const { taskId, last } of tasks) {
      await eventually(async () =>
        expect(await nodes[0].run(pushStatus(taskId))).toMatchObject([
          { delivered: last },
          { delivered: last }
        ])
      )
      const got = (name) =>
        hook.accepted.flatMap(({ headers, path, generation }) =>
          headers["a2a-task-id"] === taskId && path.endsWith(name) ? generation : []
        )
      expect(got("before")).toEqual(upTo(last, 4))
      expect(got("during")).toEqual(upTo(last, last - got("during").length + 1))
    }
    expect(overlaps).toEqual([])
  })

  test("a node that stops hands its place on at once, with nothing repeated but the post under way", async () => {
    const hook = await startWebhook(({ generation }) => (generation === 4 ? never() : 200))
    const url = await freshStore(kind)
    const first = await startPushing({ url, lease: "1 hour" })
    await first.send("chunks 5", { url: hook.url })
    await eventually(() => expect(hook.requests).toHaveLength(4))
    await first.runtime.dispose()
    hook.answer = () => 200
    await startPushing({ url })
    await hook.completed()
    expect(hook.generations()).toEqual(upTo(hook.accepted.length))
  })
})

test("a failure, and then a post that times out, are retried from where they stopped", async () => {
  const answers = [200, 500, never()]
  const hook = await startWebhook(() => answers.shift() ?? 200)
  const { send } = await startPushing({ push: { timeout: "1 second" } })
  await send("hello", { url: hook.url })
  await hook.completed()
  expect(hook.requests.filter(({ generation }) => generation === 2).length).toBeGreaterThanOrEqual(3)
  expect([...new Set(hook.generations())]).toEqual([1, 2, 3, 4])
})

test.each([
  ["seconds", () => "600"],
  ["a date", () => new Date(Date.now() + 600_000).toUTCString()]
])("a Retry-After in %s puts off the next attempt", async (_, header) => {
  const hook = await startWebhook((_, response) => (response.setHeader("retry-after", header()), 429))
  const { run, send } = await startPushing()
  const task = await send("hello", { url: hook.url })
  await eventually(async () => {
    const [{ dueAt, failingSince }] = await run(PushStore.use((store) => store.webhooksOf(task.id)))
    expect((dueAt - failingSince) / 600_000).toBeCloseTo(1, 0)
  })
  expect(hook.requests).toHaveLength(1)
})

test("a hold outlasts a post that takes several leases", async () => {
  const release = Promise.withResolvers()
  const hook = await startWebhook(() => release.promise)
  const { run, send } = await startPushing({ lease: 150 })
  const task = await send("hello", { url: hook.url })
  await eventually(() => expect(hook.requests).toHaveLength(1))
  const stored = async () => (await run(PushStore.use((store) => store.webhooksOf(task.id))))[0]
  const { dueAt, holder } = await stored()
  await eventually(async () => expect((await stored()).dueAt).toBeGreaterThan(dueAt + 1_200))
  expect((await stored()).holder).toBe(holder)
  release.resolve(200)
  await hook.completed()
  expect(hook.generations()).toEqual([1, 2, 3, 4])
})

test("deleting stops a delivery that is under way", async () => {
  const release = Promise.withResolvers()
  const [hook, witness] = [await startWebhook(() => release.promise), await startWebhook()]
  const { engine, run, send } = await startPushing()
  const task = await send("chunks 5", { id: "hook", url: hook.url })
  await eventually(() => expect(hook.requests).toHaveLength(1))
  await run(engine.deletePushConfig({ taskId: task.id, id: "hook" }))
  release.resolve(200)
  await send("chunks 20", { url: witness.url })
  await witness.completed()
  expect(hook.generations()).toEqual([1])
})

test("what a broken URL was owed goes to the one that replaces it", async () => {
  const [broken, mended] = [await startWebhook(() => 404), await startWebhook()]
  const { engine, run, send } = await startPushing()
  const task = await send("hello", { id: "hook", url: broken.url })
  await eventually(async () => expect(await run(pushStatus(task.id))).toMatchObject([{ state: "retrying" }]))
  await run(engine.createPushConfig({ taskId: task.id, id: "hook", url: mended.url }))
  await mended.completed()
  expect(mended.generations()).toEqual([1, 2, 3, 4])
})

test("a configuration repeated with each message is one webhook, and a follow-up's starts at its message", async () => {
  const [repeated, late] = [await startWebhook(), await startWebhook()]
  const { send } = await startPushing()
  const { id: taskId } = await send("ask", { url: repeated.url })
  await send("ask", { url: repeated.url }, { taskId })
  await send("hello", { url: late.url }, { taskId })
  await Promise.all([repeated.completed(), late.completed()])
  expect(repeated.generations()).toEqual(upTo(repeated.accepted.length))
  expect(late.accepted.map(({ body }) => body)).toEqual(repeated.accepted.slice(-3).map(({ body }) => body))
  expect(late.accepted[0].body.statusUpdate.status.state).toBe("TASK_STATE_WORKING")
})

test("an ended task owes a new webhook nothing, and a cancel of a parked one is told", async () => {
  const hook = await startWebhook()
  const { engine, run, send } = await startPushing()
  const [ended, parked] = [await send("hello"), await send("ask")]
  for (const { id } of [ended, parked]) await run(engine.createPushConfig({ taskId: id, url: hook.url }))
  expect(await run(backlog)).toBe(0)
  await run(engine.cancel({ id: parked.id }))
  await eventually(() =>
    expect(hook.accepted.map(({ body }) => body)).toMatchObject([
      { statusUpdate: { taskId: parked.id, status: { state: "TASK_STATE_CANCELED" } } }
    ])
  )
})

test("an agent that may reply posts its bare message alone, or else starts with the task", async () => {
  const [replied, worked] = [await startWebhook(), await startWebhook()]
  const agent = {
    ...demo,
    mayReply: true,
    run: (turn) => (turn.text === "reply" ? turn.reply("Hi") : demo.run(turn))
  }
  const { send } = await startPushing({ agent })
  await send("reply", { url: replied.url })
  await send("hello", { url: worked.url })
  await worked.completed()
  expect(worked.accepted[0].body).toHaveProperty("task")
  await eventually(() =>
    expect(replied.accepted.map(({ body }) => body)).toMatchObject([{ message: { parts: [{ text: "Hi" }] } }])
  )
})

test("a log that was cut short fails its webhook, rather than leaving it due", async () => {
  const hook = await startWebhook(() => 503)
  const url = await freshStore("sqlite")
  const { run, send } = await startPushing({ url, push: { retryFor: 0 } })
  await send("hello", { url: hook.url })
  await eventually(async () => expect(await run(givenUp)).toHaveLength(1))
  await query(url, "DELETE FROM a2a_commits WHERE after_version > 0")
  hook.answer = () => 200
  await run(retryPushes())
  await eventually(async () =>
    expect(await run(givenUp)).toMatchObject([{ lastError: expect.stringContaining("is damaged") }])
  )
})

describeStores(["postgres"], (kind) => {
  test("a sender's error is stored as text that any database takes", async () => {
    const { url } = await startWebhook()
    const sender = { vet: () => Effect.void, send: () => Effect.die(new Error("no\0\ud800way")) }
    const { run, send } = await startPushing({ url: await freshStore(kind), push: { sender, retryFor: 0 } })
    await send("hello", { url })
    await eventually(async () => expect(await run(givenUp)).toMatchObject([{ lastError: "no way" }]))
  })
})
