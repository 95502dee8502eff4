/** What is particular to the gRPC transport. The client's own suite runs it against this server and the official ones. */
import { once } from "node:events"
import { createServer } from "node:http2"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import { describe, expect, onTestFinished, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Frame } from "../../../src/domain/task/frames.ts"
import { makeGrpcBinding } from "../../../src/grpc.ts"
import { addressOf } from "../../../src/transports/grpc/client.ts"
import { selfSigned } from "../../support/certificates.ts"
import { message } from "../../support/rpc.ts"
import { framed, listenGrpc, listenOnGateway, v1 } from "./support.ts"

const plain = { serviceParameters: {} }

/** Resolves with the result of `use`, or with its error. */
const calling = async (url, use, { version = "1.0", maxResponseBytes = 100_000, ...options } = {}) =>
  Effect.flatMap(makeGrpcBinding(options).open({ url, version, maxResponseBytes }), use).pipe(
    Effect.catch(Effect.succeed),
    Effect.scoped,
    Effect.runPromise
  )

const send =
  (text, call = plain) =>
  (transport) =>
    transport.unary("SendMessage", { message: message(text) }, call)
const stream = (text) => (transport) =>
  transport.stream("SendStreamingMessage", { message: message(text) }, plain)

test.each([
  ["agent.example:50051", "agent.example:50051", false],
  ["[::1]:50051", "[::1]:50051", false],
  ["agent.example:443", "agent.example:443", true],
  ["agent.example", "agent.example:443", true],
  ["https://agent.example/a2a", "agent.example:443", true],
  ["GRPCS://agent.example:80", "agent.example:80", true],
  ["http://agent.example", "agent.example:80", false],
  ["grpc://agent.example:443/", "agent.example:443", false]
])("%s is %s, with TLS %s", (url, authority, secure) => {
  expect(addressOf(url)).toEqual({ authority, secure })
})

test.each(["", "unix:/tmp/agent.sock", "unix:///tmp/agent.sock", "ftp://agent.example", "a b:1"])(
  "%j is no address",
  (url) => {
    expect(addressOf(url)).toBeUndefined()
  }
)

test.each(["1.0", "0.3"])(
  "in %s each event has its position, which is not left in its metadata",
  async (version) => {
    const { address } = await listenGrpc()
    const items = await calling(
      `http://${address}`,
      (transport) => Stream.runCollect(stream("chunks 2")(transport)),
      { version }
    )
    expect(items.map(({ position }) => position)).toEqual(["1", "2", "3", "4", "5", "6"])
    expect(JSON.stringify(items)).not.toContain("metadata")
  }
)

test("a consumer that stalls holds up the agent's stream, and leaving ends it", async () => {
  const left = Promise.withResolvers()
  let pulled = 0
  const frames = Stream.fromEffectRepeat(
    Effect.sync(() => new Frame(++pulled, { message: message("x".repeat(10_000)) }))
  )
  const value = Stream.ensuring(frames, Effect.sync(left.resolve))
  const address = await listenOnGateway({ stream: () => Effect.succeed({ value, extensions: [] }) })
  const outcome = await calling(address, (transport) =>
    Effect.gen(function* () {
      yield* Effect.scoped(
        Effect.gen(function* () {
          const pull = yield* Stream.toPull(stream("")(transport))
          yield* pull
          // Each round trip on the connection gives the agent its chance to run ahead.
          yield* Effect.repeat(send("hello")(transport), { times: 30 })
          expect(pulled).toBeLessThan(60)
          while (pulled < 200) yield* pull
        })
      )
      return yield* Effect.as(
        Effect.promise(() => left.promise),
        "left"
      )
    })
  )
  expect(outcome).toBe("left")
})

describe("failures", () => {
  test("limits on either side, and what gRPC cannot carry, each have their own error", async () => {
    const { address } = await listenGrpc(demo, { limits: { requestBytes: 5000 } })
    expect((await calling(address, send("x".repeat(5000))))._tag).toBe("RequestTooLarge")
    expect((await calling(address, send("x".repeat(1000)), { maxResponseBytes: 1000 })).reason).toBe(
      "too-large"
    )
    expect(
      (await calling(address, (transport) => transport.unary("ListTasks", {}, plain), { version: "0.3" }))
        ._tag
    ).toBe("UnsupportedOperation")
    expect(
      await calling(address, send("hello", { serviceParameters: { authorization: "sécret" } }))
    ).toMatchObject({
      _tag: "InvalidRequest",
      message: "gRPC metadata cannot carry authorization: it takes printable ASCII"
    })
  })

  const peer = async (answer) => {
    const server = createServer().on("stream", (call) => answer(call.on("error", () => {}).resume()))
    await once(server.listen(0, "127.0.0.1"), "listening")
    onTestFinished(() => void server.close())
    return { server, address: `127.0.0.1:${server.address().port}` }
  }
  const grpc = { ":status": 200, "content-type": "application/grpc" }
  const result = framed(v1.SendMessage.response.encode({ message: message("hello") }))
  const okAfter = (bytes) => (call) => {
    call.respond(grpc, { waitForTrailers: true })
    call.on("wantTrailers", () => call.sendTrailers({ "grpc-status": 0 })).end(bytes)
  }
  const status = (code, more) => (call) =>
    call.respond({ ...grpc, "grpc-status": code, ...more }, { endStream: true })
  const page = (code) => (call) => {
    call.respond({ ":status": code, "content-type": "text/html" })
    call.end("<html>No</html>")
  }

  test.each([
    ["bytes that are no message", okAfter(framed(Buffer.from("not protobuf"))), { reason: "bad-response" }],
    [
      "an invalid result",
      okAfter(framed(v1.SendMessage.response.encode({ task: {} }))),
      { reason: "bad-response" }
    ],
    ["two results", okAfter(Buffer.concat([result, result])), { reason: "bad-response" }],
    ["no result", okAfter(undefined), { reason: "bad-response" }],
    ["a web page", page(200), { reason: "bad-response" }],
    ["a page that is not found", page(404), { reason: "bad-response" }],
    ["a proxy's 502", page(502), { _tag: "Unavailable" }],
    ["a proxy's 401", page(401), { _tag: "Unauthenticated" }],
    ["a bare UNAVAILABLE", status(14), { _tag: "Unavailable" }],
    [
      "details that cannot be read",
      status(5, { "grpc-status-details-bin": "////" }),
      { _tag: "TaskNotFound" }
    ],
    ["a reset", (call) => call.close(2), { reason: "disconnected" }],
    ["a dropped connection", (call) => call.session.destroy(), { reason: "disconnected" }]
  ])("%s", async (_, answer, error) => {
    expect(await calling((await peer(answer)).address, send("hello"))).toMatchObject(error)
  })

  test("a stream that is cut does not look finished", async () => {
    let session
    const { address } = await peer((call) => {
      session = call.session
      call.respond(grpc)
      call.write(framed(v1.SendStreamingMessage.response.encode({ task: { id: "t", status: {} } })))
    })
    const cut = (transport) =>
      Stream.runForEach(stream("")(transport), () => Effect.sync(() => session.destroy()))
    expect(await calling(address, cut)).toMatchObject({ reason: "disconnected" })
  })

  test("a transport that is closed says so", async () => {
    const closed = await calling((await listenGrpc()).address, Effect.succeed)
    expect((await Effect.runPromise(Effect.flip(send("hello")(closed)))).message).toBe("The client is closed")
  })

  test("a dead port is unreachable, until an agent is there", async () => {
    const { address, runtime } = await listenGrpc()
    await runtime.dispose()
    const { task } = await calling(address, (transport) =>
      Effect.gen(function* () {
        expect(yield* Effect.flip(send("hello")(transport))).toMatchObject({
          reason: "unreachable",
          message: expect.stringContaining("ECONNREFUSED")
        })
        yield* Effect.promise(() => listenGrpc(demo, {}, { port: Number(address.split(":")[1]) }))
        return yield* Effect.retry(send("hello")(transport), Schedule.spaced(20))
      })
    )
    expect(task.status.state).toBe("TASK_STATE_COMPLETED")
  })
})

test("TLS checks the server's certificate and, if the server asks, the client's", async () => {
  const { key, cert } = selfSigned()
  const at = async (tls) => (await listenGrpc(demo, {}, { tls })).address.replace("127.0.0.1", "localhost")
  const [open, mutual] = [await at({ key, cert }), await at({ key, cert, ca: cert })]

  expect(await calling(open, send("hello"), { tls: { ca: cert } })).toHaveProperty("task")
  expect((await calling(`https://${open}`, send("hello"))).message).toMatch(/self.signed certificate/)
  expect((await calling(open, send("hello")))._tag).toBe("TransportError")
  expect((await calling(mutual, send("hello"), { tls: { key: "key.pem" } })).message).toMatch(/in PEM/)
  expect(await calling(mutual, send("hello"), { tls: { ca: cert, key, cert } })).toHaveProperty("task")
  expect((await calling(mutual, send("hello"), { tls: { ca: cert } }))._tag).toBe("TransportError")
})
