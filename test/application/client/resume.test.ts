/** A stream's end is the task's to declare. */
import { expect, it } from "vitest"
import { foldFrames, TaskTracker, textOf, userMessage } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { pieces } from "../../support/rpc.ts"
import { chunk, clientOf, collect, failureOf, mocked, printed, status, task } from "./support.ts"

const methodsOf = (requests) => requests.map(({ body }) => body.method)

it("resubscribes when a stream closes early, and gets the task if it has ended meanwhile", async () => {
  const { client, requests } = await mocked(({ index }, { stream, error, result }) => {
    if (index === 0) stream({ task: task("WORKING") }, chunk("A", false))
    else if (index === 1) stream({ task: task("WORKING", "A", "B") }, chunk("C"))
    else if (index === 2) error(-32602, "The task has ended")
    else result(task("COMPLETED", "A", "B", "C", "D"))
  })
  expect(await collect(client.stream("go"))).toEqual([
    { task: task("WORKING") },
    chunk("A", false),
    chunk("B"),
    chunk("C"),
    chunk("D"),
    status("COMPLETED")
  ])
  expect(methodsOf(requests)).toEqual([
    "SendStreamingMessage",
    "SubscribeToTask",
    "SubscribeToTask",
    "GetTask"
  ])
})

it("replaces an artifact that was rewritten during the gap", async () => {
  const { client } = await mocked(({ index }, { stream }) =>
    index === 0 ? stream({ task: task("WORKING", "A", "B") }) : stream({ task: task("COMPLETED", "X") })
  )
  expect((await collect(client.stream("go"))).slice(1)).toEqual([chunk("X", false), status("COMPLETED")])
})

it("does not take the question that a follow-up answers for the end", async () => {
  const { client } = await mocked(({ index }, { stream, result }) => {
    if (index === 0) stream({ task: task("INPUT_REQUIRED") })
    else if (index === 1) result(task("WORKING"))
    else stream({ task: task("WORKING") }, status("COMPLETED"))
  })
  const events = await collect(client.stream({ message: userMessage("yes", { taskId: "t" }) }))
  expect(events.at(-1)).toEqual(status("COMPLETED"))
})

it("fails, and does not send again, when an unkeyed stream closes before any event", async () => {
  const { client, requests } = await mocked((_, { stream }) => stream())
  expect(await failureOf(collect(client.stream("go")))).toMatchObject({ reason: "disconnected" })
  expect(requests).toHaveLength(1)
})

it("fails once the agent has been away for too long", async () => {
  const { client, server } = await mocked(
    (_, { events, wrap }) => events().write(`data: ${wrap({ task: task("WORKING") })}\n\n`),
    {
      retry: { resumeFor: 50 }
    }
  )
  const read = async () => {
    for await (const _ of client.stream("go")) server.close().closeAllConnections()
  }
  expect(await failureOf(read())).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
})

it("fails when every new subscription closes with nothing", async () => {
  const { client } = await mocked(
    ({ index }, { stream }) => (index === 0 ? stream({ task: task("WORKING") }) : stream()),
    {
      retry: { resumeFor: 20 }
    }
  )
  expect((await failureOf(collect(client.stream("go")))).reason).toBe("disconnected")
})

it("goes on waiting when a blocking send is answered with a task that is still working", async () => {
  const { client, requests } = await mocked(({ index }, { stream, result }) => {
    if (index === 0) result({ task: task("WORKING") })
    else if (index === 1) stream({ task: task("WORKING") }, chunk("A", false), status("COMPLETED"))
    else result(task("COMPLETED", "A"))
  })
  expect(await client.send("go")).toEqual({ task: task("COMPLETED", "A") })
  expect(methodsOf(requests)).toEqual(["SendMessage", "SubscribeToTask", "GetTask"])
})

it("ends a watch, though not a stream, when the task comes to need a sign-in", async () => {
  const items = [{ task: task("WORKING") }, status("AUTH_REQUIRED"), status("COMPLETED")]
  const { client } = await mocked((_, { stream }) => stream(...items))
  expect(await collect(client.watch({ id: "t" }))).toEqual(items.slice(0, 2))
  expect(await collect(client.stream("go"))).toEqual(items)
})

it("polls an agent that does not stream", async () => {
  const { url } = await listen({ ...demo, streaming: false })
  const client = await clientOf(url, { pollInterval: 5 })
  const events = await collect(client.stream("chunks 10 5"))
  expect(printed(events)).toBe(pieces("chunk", 10))
  expect(foldFrames(events).status.state).toBe("TASK_STATE_COMPLETED")
  expect(textOf(foldFrames(await collect(client.stream("ask"))))).toBe("What should I do?")
})

it("goes on from a position in another client, past a question that has been answered", async () => {
  const { url } = await listen(demo)
  const client = await clientOf(url)
  const [opening] = await collect(client.stream("ask"))
  const { id } = opening.task
  await client.send({ message: userMessage("chunks 3", { taskId: id }) })

  const tracker = new TaskTracker()
  for await (const event of (await clientOf(url)).subscribe({ id }, { after: opening.position }))
    tracker.add(event)
  expect([tracker.task.status.state, textOf(tracker.task)]).toEqual([
    "TASK_STATE_COMPLETED",
    pieces("chunk", 3)
  ])
  expect((await failureOf(collect(client.subscribe({ id }))))._tag).toBe("UnsupportedOperation")
})

it.each([
  ["the dispatcher", undefined],
  ["fetch", fetch]
])("releases the connections of abandoned streams on %s", async (_, fetch) => {
  let open = 0
  const { client } = await mocked(
    (_, { events, wrap, raw }) => {
      open++
      raw.on("close", () => open--)
      events().write(`data: ${wrap({ task: task("WORKING") })}\n\n`)
    },
    { fetch }
  )
  for (let index = 0; index < 100; index++) for await (const _ of client.stream("go")) break

  const controller = new AbortController()
  const read = async () => {
    for await (const _ of client.stream("go", { signal: controller.signal }))
      controller.abort(new Error("enough"))
  }
  await expect(read()).rejects.toThrow("enough")
  expect(await failureOf(collect(client.stream("go", { timeout: 30 })))).toMatchObject({ reason: "timeout" })
  await expect.poll(() => open).toBe(0)
})
