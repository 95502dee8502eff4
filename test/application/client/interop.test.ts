/** One suite, against this server and the official ones, on each binding that they offer. */
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest"
import { dataPart, filePart, foldFrames, textOf, userMessage } from "../../../src/client.ts"
import { pieces } from "../../support/rpc.ts"
import { startOfficial, startOfficialV03 } from "./official.ts"
import { clientOf, collect, failureOf, mock, printed, startOurs } from "./support.ts"

const core = ["jsonrpc", "rest", "grpc"]

describe.each([
  ["this server", "1.0", startOurs, [...core, "websocket"]],
  ["this server", "0.3", startOurs, core],
  ["the official server", "1.0", startOfficial, core],
  ["the official server", "0.3", startOfficialV03, core]
])("%s in %s", (_, version, start, bindings) => {
  let server
  beforeAll(async () => {
    // The official servers log each error that they answer with.
    vi.spyOn(console, "error").mockImplementation(() => {})
    server = await start()
  })
  afterAll(() => server.stop())

  describe.each(bindings)("over %s", (binding) => {
    const open = (options = {}) => clientOf(server.url, { binding, version, ...options })

    it("sends every kind of part, and gets the task again", async () => {
      const client = await open()
      const bytes = filePart(Uint8Array.of(0, 250, 255), { mediaType: "image/png" })
      const { task } = await client.send(["é漢", dataPart({ list: [1, "two"] }), bytes])
      expect(task.status.state).toBe("TASK_STATE_COMPLETED")
      expect(task.artifacts[0].parts).toMatchObject([{ text: "é漢" }, { data: { list: [1, "two"] } }, bytes])
      expect((await client.get({ id: task.id })).artifacts).toEqual(task.artifacts)
    })

    it("takes a bare reply, sent or streamed", async () => {
      const client = await open()
      expect(textOf((await client.send("reply")).message)).toBe("a bare reply")
      expect((await collect(client.stream("reply"))).map(textOf)).toEqual(["a bare reply"])
    })

    it("streams what folds into the task", async () => {
      const client = await open()
      const events = await collect(client.stream("chunks 5"))
      const folded = foldFrames(events)
      expect(printed(events)).toBe(pieces("chunk", 5))
      const stored = await client.get({ id: folded.id })
      expect([folded.status.state, textOf(folded)]).toEqual([stored.status.state, textOf(stored)])
    })

    it("ends a stream at a question, and streams the answer to its end", async () => {
      const client = await open()
      const asked = foldFrames(await collect(client.stream("ask")))
      expect([asked.status.state, textOf(asked)]).toEqual(["TASK_STATE_INPUT_REQUIRED", "What should I do?"])
      const message = userMessage("chunks 2", { taskId: asked.id, contextId: asked.contextId })
      const done = foldFrames(await collect(client.stream({ message })))
      expect([done.id, done.status.state, textOf(done)]).toEqual([
        asked.id,
        "TASK_STATE_COMPLETED",
        pieces("chunk", 2)
      ])
    })

    it("watches a task that is running, has ended or is parked", async () => {
      const client = await open()
      const { task } = await client.start("chunks 10 10")
      expect(printed(await collect(client.watch({ id: task.id })))).toBe(pieces("chunk", 10))
      expect(printed(await collect(client.watch({ id: task.id })))).toBe(pieces("chunk", 10))
      const parked = await client.send("ask")
      expect(textOf(foldFrames(await collect(client.watch({ id: parked.task.id }))))).toBe(
        "What should I do?"
      )
    })

    it("cancels, twice, and a subscriber sees it", async () => {
      // Shorter than the test's own limit, so that a hang names its call.
      const client = await open({ timeout: "40 seconds" })
      const { id } = (await client.start("chunks 1 600000")).task
      const events = []
      for await (const event of client.subscribe({ id })) {
        if (events.push(event) === 1)
          expect((await client.cancel({ id })).status.state).toBe("TASK_STATE_CANCELED")
      }
      expect(foldFrames(events).status.state).toBe("TASK_STATE_CANCELED")
      expect((await client.cancel({ id })).status.state).toBe("TASK_STATE_CANCELED")
    })

    it("raises typed errors", async () => {
      const client = await open()
      const { id } = (await client.send("fail")).task
      expect((await failureOf(client.get({ id: "missing" })))._tag).toBe("TaskNotFound")
      // That server trips over its own refusal of a stream, and answers 500.
      const refusal = start === startOfficialV03 && binding === "rest" ? "InternalError" : "TaskNotFound"
      expect((await failureOf(collect(client.subscribe({ id: "missing" }))))._tag).toBe(refusal)
      expect((await failureOf(client.cancel({ id })))._tag).toBe("TaskNotCancelable")
    })

    if (version === "1.0")
      it("lists in pages", async () => {
        const client = await open()
        const contextId = crypto.randomUUID()
        const ids = []
        for (const text of "abc")
          ids.push((await client.send({ message: userMessage(text, { contextId }) })).task.id)
        const first = await client.list({ contextId, pageSize: 2, status: "TASK_STATE_COMPLETED" })
        const second = await client.list({
          contextId,
          pageSize: 2,
          status: "TASK_STATE_COMPLETED",
          pageToken: first.nextPageToken
        })
        expect(new Set([...first.tasks, ...second.tasks].map(({ id }) => id))).toEqual(new Set(ids))
        expect([first.totalSize, second.nextPageToken]).toEqual([3, ""])
      })

    it("keeps push configurations", async () => {
      const client = await open()
      const { url } = await mock((_, { json }) => json({}))
      const taskId = (await client.send("ask")).task.id
      const config = { taskId, id: "one", url, token: "secret" }
      expect(await client.createPushConfig(config)).toMatchObject({ taskId, id: "one", url })
      expect(await client.getPushConfig({ taskId, id: "one" })).toMatchObject({ id: "one", url })
      expect((await client.listPushConfigs({ taskId })).configs).toMatchObject([{ id: "one" }])
      await client.deletePushConfig({ taskId, id: "one" })
      expect((await client.listPushConfigs({ taskId })).configs).toEqual([])
    })

    it("replaces the card with the extended one", async () => {
      const client = await open()
      expect((await client.extendedCard()).name).toBe("Extended")
      expect(client.card.name).toBe("Extended")
    })
  })
})
