import { once } from "node:events"
import { Agent as HttpAgent, get, request } from "node:http"
import { json, text } from "node:stream/consumers"
import { Effect } from "effect"
import { expect, test } from "vitest"
import demo from "../../src/cli/serve/demo.ts"
import { connect } from "../../src/client.ts"
import { Agent, textOf } from "../../src/index.ts"
import { eventually, reaches, readiness, start } from "../cluster/support.ts"
import { listen, startEngine } from "../support/engine.ts"
import { answerOf, events, message, post, result, rpc } from "../support/rpc.ts"
import { sharedStore } from "./worker/support.ts"

/** Longer than a test may take: a node that stops in these tests has nothing left to wait for. */
const long = "10 minutes"

const send = ({ url }, ...said) => rpc(url, "SendMessage", { message: message(...said) })

const isClosed = ({ url }) =>
  eventually(() => expect(fetch(url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } }))

/** A node that has begun to stop, and goes on draining until `release` ends its one turn. */
const draining = async (options, serverOptions) => {
  const node = await listen(demo, { drain: long, linger: 0, ...options }, serverOptions)
  const { id } = await start(node, "sleep 600000")
  await reaches(node, id, "WORKING")
  const stopped = node.runtime.dispose()
  await eventually(async () => expect(await readiness(node)).toBe(503))
  const release = () => result(node.url, "CancelTask", { id })
  return { ...node, release, stopped }
}

const withPeer = async (serverOptions) => {
  const store = await sharedStore()
  const peer = await listen(demo, { store })
  return { peer, leaving: await draining({ store }, serverOptions) }
}

test("a node that drains takes sends, answers and signals, and closes each connection after its reply", async () => {
  const { peer, leaving } = await withPeer()
  const [{ result: asked }, waiting] = await Promise.all([send(leaving, "ask"), start(leaving, "wait go")])
  await Effect.runPromise(leaving.engine.signal(waiting.id, "go", "went"))
  expect(answerOf((await send(leaving, "yes", { taskId: asked.task.id })).result.task)).toBe("yes")
  expect(answerOf(await reaches(peer, waiting.id, "COMPLETED"))).toBe("went")

  const agent = new HttpAgent({ keepAlive: true })
  const connectionAt = async ({ url }) =>
    (await once(get(`${url}healthz`, { agent }), "response"))[0].resume()
  expect((await connectionAt(peer)).headers.connection).toBe("keep-alive")
  expect((await connectionAt(leaving)).headers.connection).toBe("close")
  await leaving.release()
  await leaving.stopped
})

test("once its turns are over it closes its port, and stays for the sends that another node is working on", async () => {
  const { peer, leaving } = await withPeer()
  const blocking = send(leaving, "wait go", { contextId: "blocking" })
  const streamed = Array.fromAsync(
    events(
      await post(leaving.url, "SendStreamingMessage", {
        message: message("wait go", { contextId: "stream" })
      })
    )
  )
  const taskIn = (contextId) =>
    eventually(async () => (await peer.run(peer.engine.list({ contextId }))).tasks[0].id)
  const ids = [await taskIn("blocking"), await taskIn("stream")]
  await leaving.release()
  await isClosed(leaving)

  await peer.run(peer.engine.signal(ids[0], "go", "went"))
  expect(answerOf((await blocking).result.task)).toBe("went")
  await peer.run(peer.engine.signal(ids[1], "go", "went"))
  expect((await streamed).at(-1).data.result.statusUpdate.status.state).toBe("TASK_STATE_COMPLETED")
  await leaving.stopped
})

test.each(["grpc", "websocket"])("a send over %s outlives the port too", async (binding) => {
  const { peer, leaving } = await withPeer({ grpcPort: 0 })
  const client = await connect(leaving.url, { binding, retry: { times: 0 } })
  const sent = client.send("wait go")
  const [{ id }] = await eventually(async () => {
    const { tasks } = await peer.run(peer.engine.list())
    expect(tasks).toHaveLength(2)
    return tasks.filter(({ history }) => textOf(history[0]) === "wait go")
  })
  await leaving.release()
  await isClosed(leaving)
  await peer.run(peer.engine.signal(id, "go", "went"))
  expect(answerOf((await sent).task)).toBe("went")
  await leaving.stopped
})

test("a connection that was idle when the port closed can still bring a send", async () => {
  const store = await sharedStore()
  const peer = await listen(demo, { store })
  const leaving = await listen(demo, { store, drain: long, linger: 0 })
  const agent = new HttpAgent({ keepAlive: true })
  await text((await once(get(`${leaving.url}healthz`, { agent }), "response"))[0])
  const held = await post(leaving.url, "SendStreamingMessage", { message: message("wait go") })
  const stopped = leaving.runtime.dispose()
  await isClosed(leaving)

  const headers = { "content-type": "application/json", "a2a-version": "1.0" }
  const late = request(`${leaving.url}message:send`, { method: "POST", headers, agent })
  const [response] = await once(late.end(JSON.stringify({ message: message("late") })), "response")
  expect([late.reusedSocket, answerOf((await json(response)).task)]).toEqual([true, "late"])
  const { value } = await events(held).next()
  await peer.run(peer.engine.cancel({ id: value.data.result.task.id }))
  await stopped
})

test("a send that outlasts the drain is answered with its task as it stands", async () => {
  const store = await sharedStore()
  const [leaving, peer] = [await listen(demo, { store, drain: 50 }), await listen(demo, { store })]
  const blocking = send(leaving, "wait go")
  await eventually(async () => expect((await peer.run(peer.engine.list())).totalSize).toBe(1))
  await leaving.runtime.dispose()
  const { task } = (await blocking).result
  expect(task.status.state).toBe("TASK_STATE_WORKING")
  await peer.run(peer.engine.signal(task.id, "go", "went"))
  expect(answerOf(await reaches(peer, task.id, "COMPLETED"))).toBe("went")
})

test.each([
  ["is alone", async () => {}],
  ["has only an api node beside it", (store) => startEngine(demo, { store, role: "api" })],
  [
    "has only another agent beside it",
    (store) => startEngine(Agent.make({ ...demo, name: "Other" }), { store })
  ]
])("a node that %s refuses messages, and does not linger", async (_, startOther) => {
  const store = await sharedStore()
  await startOther(store)
  const leaving = await draining({ store, linger: long })
  expect((await send(leaving, "hello")).error.data[0].reason).toBe("UNAVAILABLE")
  await leaving.release()
  await leaving.stopped
})

test("a node that is stopping relieves no other, and one that starts meanwhile does", async () => {
  const store = await sharedStore()
  const both = [await draining({ store }), await draining({ store })]
  for (const node of both) expect((await send(node, "hello")).error.data[0].reason).toBe("UNAVAILABLE")
  await startEngine(demo, { store })
  await eventually(async () => expect(answerOf((await send(both[0], "hello")).result.task)).toBe("hello"))
  await Promise.all(both.map(({ release, stopped }) => release().then(() => stopped)))
})

test("a node with nothing to do lingers, and takes no message once it has stopped", async () => {
  const store = await sharedStore()
  await startEngine(demo, { store })
  const leaving = await listen(demo, { store, drain: long, linger: 600 })
  const since = performance.now()
  await leaving.run(leaving.engine.shutdown)
  expect(performance.now() - since).toBeGreaterThan(600)
  expect((await send(leaving, "hello")).error.data[0].reason).toBe("UNAVAILABLE")
})
