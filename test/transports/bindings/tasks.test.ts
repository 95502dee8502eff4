import { randomUUID } from "node:crypto"
import { describe, expect, it } from "vitest"
import { failureClassOf, foldFrames, textOf } from "../../../src/index.ts"
import { answerOf, pieces } from "../../support/rpc.ts"
import {
  asAnn,
  greeting,
  onEachWire,
  release,
  remaining,
  responses,
  say,
  serveAll,
  wires
} from "./support.ts"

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

  it("tells the agent its caller, extensions, metadata and accepted modes", async () => {
    const request = { ...say("whoami", {}, { acceptedOutputModes: ["text/csv"] }), metadata: { a: 1 } }
    const { task } = await call("SendMessage", request, {
      ...asAnn,
      "a2a-extensions": `urn:unknown, ${greeting}`
    })
    expect(task.artifacts[0].parts[0].data).toEqual({
      subject: "ann",
      tenant: "",
      extensions: [greeting],
      metadata: { a: 1 },
      acceptedOutputModes: ["text/csv"]
    })
  })

  it("is not made for a bare reply, sent or streamed", async () => {
    const reply = { message: expect.objectContaining({ role: "ROLE_AGENT", parts: [{ text: "Hello" }] }) }
    expect(await call("SendMessage", say("reply"))).toEqual(reply)
    expect(await stream("SendStreamingMessage", say("reply"))).toEqual([reply])
  })

  it("streams what folds into the stored task, each status message once", async () => {
    const folded = foldFrames(await stream("SendStreamingMessage", say("talk")))
    expect(folded).toEqual(await call("GetTask", { id: folded.id }))
    expect(folded.history.map(textOf)).toEqual(["talk", "One", "Two"])
    expect(folded.metadata).toEqual({ step: 1 })
    expect(folded.artifacts).toEqual([
      { artifactId: "notes", parts: [{ text: "A" }, { text: "B" }], metadata: { a: 1, b: 2 } },
      { artifactId: "answer", parts: [{ text: "C" }] }
    ])
  })

  it("streams an event of 200 KB", async () => {
    const text = "漢".repeat(70_000)
    expect(answerOf(foldFrames(await stream("SendStreamingMessage", say(text))))).toBe(text)
  })

  it.each([
    ["fail", "TASK_STATE_FAILED", "transient"],
    ["throw", "TASK_STATE_FAILED", "internal"],
    ["reject", "TASK_STATE_REJECTED", "policy-refusal"]
  ])("ends with a class when told to %s, sent or streamed", async (text, state, failureClass) => {
    for (const task of [await send(text), foldFrames(await stream("SendStreamingMessage", say(text)))]) {
      expect([task.status.state, failureClassOf(task.status)]).toEqual([state, failureClass])
      expect(JSON.stringify(task)).not.toContain("Thrown as asked")
      expect((await call("GetTask", { id: task.id })).status).toEqual(task.status)
    }
  })

  it("is returned at once if asked, and canceled, twice, in view of a subscriber", async () => {
    const { id, status } = await send("hold", {}, { returnImmediately: true })
    expect(status.state).toBe("TASK_STATE_WORKING")
    const subscription = items("SubscribeToTask", { id })
    expect((await subscription.next()).value.response.task.id).toBe(id)
    const canceled = await call("CancelTask", { id })
    expect(canceled.status.state).toBe("TASK_STATE_CANCELED")
    expect(await call("CancelTask", { id })).toEqual(canceled)
    expect(stateOf((await responses(subscription)).at(-1))).toBe("TASK_STATE_CANCELED")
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

  it.runIf(wire.version === "1.0")("belongs to its tenant", async () => {
    const { task } = await call("SendMessage", { ...say("whoami"), tenant: "acme" })
    expect(task.artifacts[0].parts[0].data.tenant).toBe("acme")
    expect(await call("GetTask", { id: task.id, tenant: "acme" })).toEqual(task)
    await expect(call("GetTask", { id: task.id })).rejects.toMatchObject({ _tag: "TaskNotFound" })
    await expect(call("ListTasks", { tenant: "other" })).rejects.toMatchObject({ _tag: "Forbidden" })
  })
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
