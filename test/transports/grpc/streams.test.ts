import { once } from "node:events"
import { status } from "@grpc/grpc-js"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, onTestFinished, test, vi } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { position } from "../../../src/domain/protocol/extensions.ts"
import { Frame } from "../../../src/domain/task/frames.ts"
import { message } from "../../support/rpc.ts"
import { dial, dialHttp2, framed, listenGrpc, listenOnGateway, v03, v1 } from "./support.ts"

const stateOf = async (client, id) =>
  (await client.unary(v1.GetTask, { id, historyLength: 0 })).value.status.state
const positionOf = (event) => Object.values(event)[0].metadata?.[position.metadataKey]

test.each([
  ["1.0", v1, "a2a-extensions", (id) => ({ id })],
  ["0.3", v03, "x-a2a-extensions", (id) => ({ name: `tasks/${id}` })]
])("in %s a stream resumes from any position that it told", async (_, rpcs, header, named) => {
  const client = dial((await listenGrpc()).address)
  const request = { message: { ...message("chunks 3"), content: [{ text: "chunks 3" }] } }
  const events = await client.stream(rpcs.SendStreamingMessage, request, { [header]: position.uri }).toArray()
  expect(events.map(positionOf)).toEqual(events.map((__, index) => index + 1))
  for (const seen of [1, 3, events.length]) {
    const headers = { [header]: position.uri, "last-event-id": String(seen) }
    const [snapshot, ...rest] = await client
      .stream(rpcs.SubscribeToTask, named(events[0].task.id), headers)
      .toArray()
    expect([positionOf(snapshot), rest]).toEqual([seen, events.slice(seen)])
  }
  const unasked = await client.stream(rpcs.SendStreamingMessage, request).toArray()
  expect(unasked.filter(positionOf)).toEqual([])
})

test("a deadline ends the call and not its task", async () => {
  const release = Deferred.makeUnsafe()
  const started = Promise.withResolvers()
  const run = (turn) =>
    Effect.andThen(
      Effect.sync(() => started.resolve(turn.taskId)),
      Deferred.await(release)
    )
  const { address } = await listenGrpc({ ...demo, run })
  // A client that keeps no time of its own, so that it is the server that ends the call.
  const call = (await dialHttp2(address)).open(v1.SendMessage, { "grpc-timeout": "1S" })
  const [headers] = await once(
    call.end(framed(v1.SendMessage.request.encode({ message: message("wait") }))),
    "response"
  )
  expect(headers["grpc-status"]).toBe(String(status.DEADLINE_EXCEEDED))
  Deferred.doneUnsafe(release, Effect.void)
  const [client, id] = [dial(address), await started.promise]
  await expect.poll(() => stateOf(client, id), { timeout: 20_000 }).toBe("TASK_STATE_COMPLETED")
})

test("a caller that cancels gives its stream back, and the task stays as it is", async () => {
  const client = dial((await listenGrpc(demo, { limits: { streamsPerCaller: 1 } })).address)
  const { id } = (await client.unary(v1.SendMessage, { message: message("ask") })).value.task
  const subscribe = () => {
    const stream = client.stream(v1.SubscribeToTask, { id }).on("error", () => {})
    return once(stream, "data").then(
      () => stream,
      ({ code }) => code
    )
  }
  const first = await subscribe()
  expect(await subscribe()).toBe(status.RESOURCE_EXHAUSTED)
  first.cancel()
  await expect.poll(subscribe, { timeout: 20_000 }).toBeTypeOf("object")
  expect(await stateOf(client, id)).toBe("TASK_STATE_INPUT_REQUIRED")
})

test("nothing more is pulled for a reader that stalls, and it then gets everything", async () => {
  const [count, text] = [400, "x".repeat(10_000)]
  let pulled = 0
  const frames = Stream.range(1, count).pipe(
    Stream.rechunk(1),
    Stream.map((generation) => {
      pulled++
      return new Frame(generation, { message: message(text) })
    })
  )
  const address = await listenOnGateway({ stream: () => Effect.succeed({ value: frames, extensions: [] }) })
  const { open } = await dialHttp2(address)
  const call = open(v1.SubscribeToTask).end(framed(Buffer.alloc(0)))
  await once(call, "response")
  // Each round trip on the connection gives the server its chance to run ahead.
  for (let round = 0; round < 30; round++) await once(open(v1.GetTask).end(), "response")
  expect(pulled).toBeLessThan(40)
  const size = framed(v1.SubscribeToTask.response.encode({ message: message(text) })).length
  expect(Buffer.concat(await call.toArray())).toHaveLength(count * size)
})

test("a fault in the binding is logged, and the caller learns nothing of it", async () => {
  const logged = vi.spyOn(console, "log").mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  const address = await listenOnGateway({ unary: () => Effect.die(new Error("a secret")) })
  expect(await dial(address).unary(v1.GetTask, { id: "1" })).toMatchObject({
    code: status.INTERNAL,
    message: "Internal error"
  })
  expect(String(logged.mock.calls)).toContain("a secret")
})
