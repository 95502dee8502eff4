import { Deferred, Effect, Stream } from "effect"
import { describe, expect, it } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Agent, foldFrames, MemoryStore, textOf, userMessage } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { startEngine } from "../../support/engine.ts"
import { sqliteStore } from "../../support/process.ts"

const key = (value = "0123456789abcdef") => ({ metadata: { "a2a-rust.com/idempotency-key": value } })
const soon = (text) => ({ message: userMessage(text), configuration: { returnImmediately: true } })

describe.each([
  ["memory", () => MemoryStore.layer],
  ["SQLite", () => storeFromUrl(sqliteStore())]
])("on %s", (_, store) => {
  const start = async (agent = demo, options = {}) => {
    const turns = []
    const counted = { ...agent, run: (turn) => (turns.push(turn.text), agent.run(turn)) }
    const { engine, run } = await startEngine(counted, { store: store(), ...options })
    return { engine, run, turns, refusal: (effect) => run(Effect.flip(effect)) }
  }

  describe("a follow-up", () => {
    it("waits for its own turn, and keeps the history", async () => {
      const { engine, run } = await start()
      const { task } = await run(engine.send("ask"))
      const again = await run(engine.send({ message: userMessage("ask", { taskId: task.id }) }))
      expect(again.task.history.map(textOf)).toEqual(["ask", "What should I do?", "ask"])
      const done = await run(
        engine.send({
          message: userMessage("sleep 5", { taskId: task.id }),
          configuration: { historyLength: 1 }
        })
      )
      expect(done.task).toMatchObject({
        id: task.id,
        contextId: task.contextId,
        status: { state: "TASK_STATE_COMPLETED" }
      })
      expect(done.task.history.map(textOf)).toEqual(["sleep 5"])
      expect(await run(engine.get({ id: task.id, historyLength: 0 }))).not.toHaveProperty("history")
    })

    it("is refused, storing nothing, where the task cannot take it", async () => {
      const { engine, run, refusal, turns } = await start()
      const [parked, working, ended] = await run(
        Effect.all([engine.send("ask"), engine.send(soon("sleep 60000")), engine.send("x")])
      )
      const follow = ({ task }, details = {}) =>
        refusal(engine.send({ message: userMessage("more", { taskId: task.id, ...details }) }))
      expect(await follow(working)).toMatchObject({
        _tag: "UnsupportedOperation",
        message: expect.stringContaining("still working")
      })
      expect(await follow(ended)).toMatchObject({ _tag: "UnsupportedOperation" })
      expect(await follow({ task: { id: "unknown" } })).toMatchObject({ _tag: "TaskNotFound" })
      expect(await follow(parked, { contextId: "other" })).toMatchObject({
        violations: [{ field: "message.contextId" }]
      })
      expect(await run(engine.get({ id: parked.task.id }))).toEqual(parked.task)
      expect(turns).toHaveLength(3)
    })
  })

  describe("a keyed send", () => {
    it("runs once when 50 race, as a new task and as a follow-up", async () => {
      const { engine, run, turns } = await start()
      const race = (message) =>
        run(
          Effect.all(
            Array.from({ length: 50 }, () => engine.send({ message })),
            { concurrency: 50 }
          )
        )
      const asked = await race(userMessage("ask", key()))
      const answered = await race(
        userMessage("sleep 5", { taskId: asked[0].task.id, ...key("another-key-0123456") })
      )
      expect(turns).toEqual(["ask", "sleep 5"])
      for (const response of asked) expect(response).toEqual(asked[0])
      for (const response of answered) expect(textOf(response)).toBe("sleep 5")
      expect((await run(engine.list())).totalSize).toBe(1)
    })

    it("attaches to the first send's stream, by header too", async () => {
      const { engine, run, turns } = await start()
      await run(engine.send({ ...soon(""), message: userMessage("chunks 5 10", key()) }))
      const serviceParameters = { "Idempotency-Key": '"0123456789abcdef"' }
      const frames = await run(Stream.runCollect(engine.stream("chunks 5 10", { serviceParameters })))
      expect(foldFrames(frames)).toEqual(await run(engine.get({ id: frames[0].task.id })))
      expect(turns).toHaveLength(1)
    })

    it("ends its repeated stream where the first one parked", async () => {
      const { engine, run } = await start()
      const { task } = await run(engine.send({ message: userMessage("ask", key()) }))
      expect(
        await run(Stream.runCollect(engine.stream({ message: userMessage("ask", key()) })))
      ).toMatchObject([{ task }])
    })

    it("refuses another message, a malformed key, and is not used up by a refusal", async () => {
      const { engine, run, refusal } = await start()
      await refusal(engine.send({ message: userMessage("a", { taskId: "unknown", ...key() }) }))
      expect(textOf(await run(engine.send({ message: userMessage("a", key()) })))).toBe("a")
      expect((await refusal(engine.send({ message: userMessage("b", key()) }))).message).toContain(
        "another message"
      )
      expect((await refusal(engine.send({ message: userMessage("a", key("short")) }))).message).toContain(
        "16 to 255"
      )
    })

    it("is one caller's own, and a messageId is no key", async () => {
      const { engine, run, turns } = await start()
      const message = userMessage("a", key())
      await run(engine.send({ message }, { caller: { subject: "ann", tenants: "all" } }))
      await run(engine.send({ message }, { caller: { subject: "bob", tenants: "all" } }))
      await run(Effect.replicateEffect(engine.send({ message: userMessage("a", { messageId: "same" }) }), 2))
      expect(turns).toHaveLength(4)
    })
  })

  describe("cancel", () => {
    it("interrupts the turn, then cleans up, once, and can be repeated", async () => {
      const happened = []
      const note = (what) => Effect.sync(() => happened.push(what))
      const agent = Agent.make({
        ...demo,
        run: (turn) =>
          Effect.onInterrupt(demo.run(turn), () =>
            turn.canceled ? Effect.delay(note("interrupted"), 5) : Effect.void
          ),
        onCancel: ({ task }) => note(`cleaned ${textOf(task.history[0])}`)
      })
      const { engine, run, refusal } = await start(agent)
      for (const request of [soon("sleep 60000"), { message: userMessage("ask") }]) {
        const { task } = await run(engine.send(request))
        const canceled = await run(engine.cancel({ id: task.id }))
        expect(canceled.status.state).toBe("TASK_STATE_CANCELED")
        expect(await run(engine.cancel({ id: task.id }))).toEqual(canceled)
        await expect.poll(() => happened.at(-1)).toBe(`cleaned ${textOf(request.message)}`)
      }
      expect(happened).toEqual(["interrupted", "cleaned sleep 60000", "cleaned ask"])
      const { task } = await run(engine.send("x"))
      expect((await refusal(engine.cancel({ id: task.id })))._tag).toBe("TaskNotCancelable")
    })

    it("gets through to a task that emits as fast as it can", async () => {
      const { engine, run } = await start()
      const { task } = await run(engine.send(soon("chunks 100000000")))
      const canceled = await run(engine.cancel({ id: task.id }))
      expect(await run(engine.get({ id: task.id }))).toEqual(canceled)
    })
  })

  describe("list", () => {
    it("filters, trims and pages, newest first", async () => {
      const { engine, run, refusal } = await start()
      const sent = []
      for (let index = 0; index < 7; index++) {
        const message = userMessage(index % 3 === 0 ? "ask" : "x", {
          contextId: index < 4 ? "early" : "late"
        })
        sent.push((await run(engine.send({ message }))).task)
      }
      const order = ({ status, id }) => status.timestamp + id
      const expected = sent.toSorted((a, b) => (order(a) < order(b) ? 1 : -1))
      const ids = (tasks) => tasks.map(({ id }) => id)
      const listed = async (request) => ids((await run(engine.list(request))).tasks)

      const paged = []
      let pageToken
      do {
        const page = await run(engine.list({ pageSize: 3, pageToken }))
        expect(page).toMatchObject({ pageSize: 3, totalSize: 7 })
        paged.push(...page.tasks)
        pageToken = page.nextPageToken
      } while (pageToken !== "")
      expect(ids(paged)).toEqual(ids(expected))
      expect(paged.filter((task) => "artifacts" in task)).toEqual([])
      expect((await run(engine.list({ includeArtifacts: true }))).tasks).toEqual(expected)

      const parkedEarly = expected.filter(({ contextId, status }) => contextId === "early" && status.message)
      expect(await listed({ contextId: "early", status: "TASK_STATE_INPUT_REQUIRED" })).toEqual(
        ids(parkedEarly)
      )
      const { timestamp } = sent[3].status
      expect(await listed({ statusTimestampAfter: timestamp })).toEqual(
        ids(expected.filter(({ status }) => status.timestamp >= timestamp))
      )
      expect(await listed({ tenant: "other" })).toEqual([])
      expect((await refusal(engine.list({ pageToken: "nonsense" }))).violations[0].field).toBe("pageToken")
    })
  })

  describe("a full worker", () => {
    it("starts each owner's waiting tasks in turn, oldest first, and refuses more than one owner's share of the queue", async () => {
      const gate = Deferred.makeUnsafe()
      const agent = Agent.make({ name: "Gated", description: "", run: () => Deferred.await(gate) })
      const { engine, run, refusal, turns } = await start(agent, {
        limits: { runningTurns: 1, waitingTasks: 6 }
      })
      const as = (subject) => ({ caller: { subject, tenants: "all" } })
      for (const text of ["1", "2", "3", "4"]) await run(engine.send(soon(text), as("ann")))
      expect((await refusal(engine.send(soon("too many"), as("ann"))))._tag).toBe("Unavailable")
      await run(engine.send(soon("5"), as("bob")))
      expect(turns).toEqual(["1"])
      await run(Deferred.succeed(gate, true))
      await expect.poll(() => turns).toEqual(["1", "2", "5", "3", "4"])
    })
  })
})

it("a send that will not wait gets a task at once, though the agent may reply", async () => {
  const released = Promise.withResolvers()
  const { engine, run } = await startEngine({
    ...demo,
    mayReply: true,
    run: (turn) =>
      Effect.andThen(
        Effect.promise(() => released.promise),
        turn.reply("late")
      )
  })
  const { task } = await run(engine.send(soon("go")))
  released.resolve(undefined)
  await expect
    .poll(async () => (await run(engine.get({ id: task.id }))).status)
    .toMatchObject({ state: "TASK_STATE_COMPLETED", message: { parts: [{ text: "late" }] } })
})
