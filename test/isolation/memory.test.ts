import { expect, test } from "vitest"
import { events, message, post, result, rpc } from "../support/rpc.ts"
import {
  bareClients,
  envelope,
  MB,
  openSocket,
  smallFetchHost,
  smallServer,
  times
} from "./memory-support.ts"

const bindings = Object.keys(bareClients)
const withData = (text, count, details = {}) =>
  message(text, { parts: [{ text }, { data: Array(count).fill({}) }], ...details })
const quietly = { historyLength: 0 }

/** A stall is a tenth of this. */
const impatient = { limits: { bodyMillis: 2000 } }

test("a data part of too many values is refused on every binding, and one of nearly as many is kept", async () => {
  const server = await smallServer()
  for (const binding of bindings) {
    // Protobuf takes longer to write, and is refused at the limit all the same.
    const params = { message: withData("echo", binding === "grpc" ? 700_000 : 3_500_000) }
    const { status } = await bareClients[binding](server, "SendMessage", params)()
    expect({ binding, status }).toEqual({ binding, status: 413 })
  }
  expect((await result(server.url, "ListTasks", {})).totalSize).toBe(0)

  const { task } = await result(server.url, "SendMessage", {
    message: withData("echo", 600_000),
    configuration: quietly
  })
  expect(task.artifacts[0].parts[1].data).toHaveLength(600_000)
  await server.expectBounded()
})

test("a task takes no more values than can be loaded again, from its callers or from its agent", async () => {
  const first = await smallServer()
  const { id } = await first.send("ask")
  const answer = () =>
    rpc(first.url, "SendMessage", {
      message: withData("ask", 600_000, { taskId: id }),
      configuration: quietly
    })
  const outcomes = [await answer(), await answer(), await answer(), await answer()]
  expect(outcomes.map(({ error }) => error?.message)).toEqual([
    undefined,
    undefined,
    undefined,
    "The task's log has reached its size limit"
  ])
  await first.stop()

  const second = await smallServer({ store: first.store })
  const get = bareClients.jsonrpc(second, "GetTask", { id })
  expect(await (await get()).read()).toBeGreaterThan(5.4 * MB)
  const { status } = await second.send("finish 2200000")
  expect(status.state).toBe("TASK_STATE_FAILED")
  expect(status.message.parts[0].text).toBe("The task's log has reached its size limit")
  expect((await second.send("values 8000000")).status.state).toBe("TASK_STATE_FAILED")
  await second.expectBounded()
})

test("subscribers of a parked task hold no copy of it, and still get its next turn", async () => {
  const server = await smallServer()
  const { id } = await server.send(`park ${10 * MB}`)
  const calls = bindings.map((binding) => bareClients[binding](server, "SubscribeToTask", { id }))
  const sizes = await times(50, async (index) => (await calls[index % calls.length]()).read(10 * MB))
  expect(Math.min(...sizes)).toBeGreaterThanOrEqual(10 * MB)

  const stream = events(await post(server.url, "SubscribeToTask", { id }))
  await stream.next()
  const done = await server.send("done", { taskId: id })
  expect(done.artifacts[0].parts[0].text).toHaveLength(10 * MB)
  const states = (await Array.fromAsync(stream)).map(({ data }) => data.result.statusUpdate.status.state)
  expect(states).toEqual(["TASK_STATE_WORKING", "TASK_STATE_COMPLETED"])
  await server.expectBounded()
})

test.each([
  ["the engine's server", smallServer, ["jsonrpc", "rest", "v03", "grpc"]],
  ["the fetch handler", smallFetchHost, ["jsonrpc", "rest"]]
])("readers that stall on %s are cut or refused, and keep nobody out", async (_, start, stalling) => {
  const server = await start(impatient)
  const { id } = await server.send(`park ${10 * MB}`)
  const stall = (count, operation) =>
    times(count, (index) => bareClients[stalling[index % stalling.length]](server, operation, { id })())
  const stalled = Promise.all([stall(30, "SubscribeToTask"), stall(80, "GetTask")])
  expect((await server.send("echo")).status.state).toBe("TASK_STATE_COMPLETED")
  const answers = (await stalled).flat()
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 503]))

  expect(await (await bareClients.rest(server, "GetTask", { id })()).read()).toBeGreaterThan(10 * MB)
  const read = await Promise.all(
    answers.map(({ status, read }) => (status === 200 ? read(10 * MB) : Infinity))
  )
  expect(Math.min(...read)).toBeLessThan(10 * MB)
  await server.expectBounded()
})

test("a WebSocket that asks for a large task 60 times and does not read is cut", async () => {
  const server = await smallServer(impatient)
  const { id } = await server.send(`park ${10 * MB}`)
  const socket = await openSocket(server)
  socket.pause()
  for (let call = 0; call < 60; call++)
    socket.send(envelope(call % 2 ? "GetTask" : "SubscribeToTask", { id }, call))
  // It does not read, so only a write tells it that it has been cut.
  await expect
    .poll(() => (socket.readyState === socket.OPEN && socket.ping(), socket.readyState))
    .not.toBe(socket.OPEN)
  expect(await (await bareClients.websocket(server, "GetTask", { id })()).read()).toBeGreaterThan(10 * MB)
  await server.expectBounded()
})

test("a list of large tasks comes in short pages, also past an authorize hook", async () => {
  const writer = await smallServer()
  const ids = []
  const parts = [{ text: "keep" }, { text: "x".repeat(15 * MB) }]
  for (let count = 0; count < 10; count++) {
    ids.push((await writer.send("", { parts }, quietly)).id)
    ids.push((await writer.send(`write ${15 * MB}`, {}, { returnImmediately: true })).id)
  }
  const completed = { status: "TASK_STATE_COMPLETED", historyLength: 0 }
  await expect.poll(async () => (await result(writer.url, "ListTasks", completed)).tasks).toHaveLength(20)

  const pagesOf = async (url, request) => {
    const pages = []
    for (let pageToken; pageToken !== "";) {
      const page = await result(url, "ListTasks", { ...request, pageToken })
      pages.push(page.tasks.map(({ id }) => id))
      pageToken = page.nextPageToken
    }
    return pages
  }
  const whole = await pagesOf(writer.url, { includeArtifacts: true })
  expect(new Set(whole.flat())).toEqual(new Set(ids))
  expect(whole).toHaveLength(20)
  expect((await pagesOf(writer.url, {})).flat()).toEqual(whole.flat())
  await writer.expectBounded()

  const hooked = await smallServer({ store: writer.store, env: { AUTHORIZE: "1" } })
  expect(await pagesOf(hooked.url, quietly)).toEqual([expect.arrayContaining(ids)])
  await hooked.expectBounded()
})

test.each([
  ...["jsonrpc", "rest", "grpc", "websocket"].map((binding) => [binding, binding, smallServer]),
  ["the fetch handler", "jsonrpc", smallFetchHost]
])("64 bodies of 15 MB at once on %s wait their turn or get 503", async (_, binding, start) => {
  const server = await start(impatient)
  const params = { message: message("", { parts: [{ text: "echo" }, { text: "x".repeat(15 * MB) }] }) }
  const call = bareClients[binding](server, "SendMessage", params)
  const attempt = () =>
    call().then(
      async ({ status, read }) => (await read(), status),
      // A refused client that is still sending may find its connection closed before it reads why.
      () => 503
    )
  const answers = await times(64, attempt)
  // On a busy machine the 64 clients may also be too slow for the short time limit.
  expect(answers.filter((status) => ![200, 503, 408].includes(status))).toEqual([])
  if (!answers.includes(200)) await expect.poll(attempt).toBe(200)
  await server.expectBounded()
})

test("large tasks wait for memory to run in, and small ones go ahead", async () => {
  const first = await smallServer()
  const parts = [{ text: "sleep 600000" }, { raw: "AAAA".repeat((15 * MB) / 4) }]
  for (let count = 0; count < 8; count++)
    await first.send("", { parts }, { ...quietly, returnImmediately: true })
  const working = async ({ url }) =>
    (await result(url, "ListTasks", { ...quietly, status: "TASK_STATE_WORKING" })).tasks.map(({ id }) => id)
  const running = await working(first)
  expect(running).toHaveLength(4)
  await first.expectBounded()
  await result(first.url, "CancelTask", { id: running[0] })
  await expect.poll(() => working(first)).toHaveLength(4)
})
