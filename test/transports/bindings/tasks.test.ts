/** What holds across bindings. The binding kit checks each by itself. */
import { randomUUID } from "node:crypto"
import { describe, expect, it } from "vitest"
import { foldFrames, textOf } from "../../../src/index.ts"
import { answerOf, pieces } from "../../support/rpc.ts"
import { asAnn, onEachWire, release, remaining, say, serveAll, wires } from "./support.ts"

const { on, all } = await serveAll()

const parts = [
  { text: "é漢🙂\r\n\r\ndata: x", metadata: { lang: "mixed" } },
  { text: "" },
  { raw: "AP/+", filename: "a b.bin", mediaType: "application/octet-stream" },
  { url: "https://files.test/a.png", mediaType: "image/png" },
  ...[{ nested: [1, null, { kind: "text" }] }, {}, [1, 2], 7, "s", false, null].map((data) => ({ data }))
]
const stateOf = ({ task, statusUpdate }) => (task ?? statusUpdate)?.status.state

onEachWire("a task", (wire) => {
  const { call, send, stream, items } = on(wire)

  it("echoes every kind of part, and is the same task on every other wire", async () => {
    const task = await send("", { parts, contextId: "a/b c", metadata: { n: 1.5 }, extensions: ["urn:x"] })
    expect(task).toMatchObject({ contextId: "a/b c", status: { state: "TASK_STATE_COMPLETED" } })
    expect(task.artifacts[0].parts).toEqual(parts)
    expect(task.history[0]).toMatchObject({
      role: "ROLE_USER",
      parts,
      metadata: { n: 1.5 },
      extensions: ["urn:x"]
    })
    for (const other of all) expect(await other.call("GetTask", { id: task.id })).toEqual(task)
  })

  it("closes its stream at a question, and keeps history and artifacts when answered on any wire", async () => {
    for (const other of all) {
      const asked = await stream("SendStreamingMessage", say("draft"))
      expect(stateOf(asked.at(-1))).toBe("TASK_STATE_INPUT_REQUIRED")
      const task = await other.send("yes", { taskId: asked[0].task.id })
      expect(task.history.map(textOf)).toEqual(["draft", "Go on?", "yes"])
      expect(task.artifacts.map(textOf)).toEqual(["D", "yes"])
      expect(await call("GetTask", { id: task.id })).toEqual(task)
    }
  })

  it("has its history cut to the latest messages", async () => {
    const { id, history } = await send("talk", {}, { historyLength: 1 })
    expect(history.map(textOf)).toEqual(["Two"])
    expect((await call("GetTask", { id, historyLength: 2 })).history.map(textOf)).toEqual(["One", "Two"])
  })

  it("goes on when its stream is dropped, and the rest is resumed on any wire", async () => {
    const dropped = items("SendStreamingMessage", say("hold"))
    const seen = []
    while (answerOf(foldFrames(seen.map(({ response }) => response)) ?? {}) !== "before ") {
      seen.push((await dropped.next()).value)
    }
    await dropped.return()
    const { id } = seen[0].response.task
    const after = { ...asAnn, "last-event-id": seen.at(-1).position }
    const live = items("SubscribeToTask", { id }, after)
    const snapshot = (await live.next()).value
    expect(snapshot.response.task).toEqual(foldFrames(seen.map(({ response }) => response)))
    release(id)
    const resumed = [snapshot, ...(await remaining(live))]
    expect(resumed.map(({ position }) => position - after["last-event-id"])).toEqual([0, 1, 2])
    expect(foldFrames(resumed.map(({ response }) => response))).toEqual(await call("GetTask", { id }))
    for (const other of all)
      expect(await remaining(other.items("SubscribeToTask", { id }, after))).toEqual(resumed)
  })

  it("runs once for one idempotency key, on whichever wire the send is repeated", async () => {
    const [request, keyed] = [say("chunks 2"), { ...asAnn, "idempotency-key": randomUUID() }]
    const first = await call("SendMessage", request, keyed)
    for (const other of all) expect(await other.call("SendMessage", request, keyed)).toEqual(first)
  })

  it.runIf(wire.version === "1.0" || wire.binding === "rest")(
    "is listed in pages, newest first",
    async () => {
      const contextId = randomUUID()
      const made = [
        await send("a", { contextId }),
        await send("ask", { contextId }),
        await send("c", { contextId })
      ]
      const first = await call("ListTasks", { contextId, pageSize: 2 })
      const second = await call("ListTasks", { contextId, pageSize: 2, pageToken: first.nextPageToken })
      expect([first.totalSize, second.nextPageToken]).toEqual([3, ""])
      expect([...first.tasks, ...second.tasks].map(({ id }) => id)).toEqual(
        // Those of one millisecond go by their ids.
        made
          .toSorted((a, b) => (a.status.timestamp + a.id < b.status.timestamp + b.id ? 1 : -1))
          .map(({ id }) => id)
      )
      expect(first.tasks[0]).not.toHaveProperty("artifacts")
      expect((await call("ListTasks", { contextId, status: "TASK_STATE_INPUT_REQUIRED" })).tasks).toEqual([
        made[1]
      ])
    }
  )
})

describe("subscribers on all wires at once", () => {
  it("see the same events at the same positions", async () => {
    const { id } = await on(wires[0]).send("ask")
    const subscriptions = all.map(({ items }) => items("SubscribeToTask", { id }))
    await Promise.all(subscriptions.map((subscription) => subscription.next()))
    const task = await on(wires[1]).send("chunks 50", { taskId: id })
    expect(answerOf(task)).toBe(pieces("chunk", 50))
    const [first, ...others] = await Promise.all(subscriptions.map(remaining))
    expect(answerOf(foldFrames(first.map(({ response }) => response)))).toBe(answerOf(task))
    for (const other of others) expect(other).toEqual(first)
  })
})
