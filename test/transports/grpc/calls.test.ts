import { once } from "node:events"
import { setTimeout } from "node:timers/promises"
import { status } from "@grpc/grpc-js"
import * as Effect from "effect/Effect"
import { describe, expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Forbidden } from "../../../src/domain/protocol/errors.ts"
import { Auth } from "../../../src/index.ts"
import { message } from "../../support/rpc.ts"
import { dial, dialHttp2, framed, listenGrpc, listenOnGateway, v03, v1 } from "./support.ts"

const start = async (...options) => dial((await listenGrpc(...options)).address)
const hello = () => ({ message: message("hello") })
const helloV03 = () => ({ message: { ...message(), content: [{ text: "hello" }] } })

describe("versions", () => {
  test.each([
    ["1.0", undefined, true, undefined],
    ["1.0", "1.0.1", true, undefined],
    ["1.0", "0.3", true, "VERSION_NOT_SUPPORTED"],
    ["1.0", "2.0", true, "VERSION_NOT_SUPPORTED"],
    ["1.0", "1.0", false, undefined],
    ["1.0", undefined, false, "VERSION_NOT_SUPPORTED"],
    ["0.3", undefined, true, undefined],
    ["0.3", "1.0", true, "VERSION_NOT_SUPPORTED"],
    ["0.3", undefined, false, "VERSION_NOT_SUPPORTED"]
  ])("the %s service, asked for %s, with v03 %s, gives %s", async (service, asked, servesV03, reason) => {
    const client = await start(demo, {}, { v03: servesV03 })
    const [rpc, request] = service === "1.0" ? [v1.SendMessage, hello()] : [v03.SendMessage, helloV03()]
    const answer = await client.unary(rpc, request, { "a2a-version": asked })
    expect([answer.reason, answer.value?.task.status.state]).toEqual([
      reason,
      reason ? undefined : "TASK_STATE_COMPLETED"
    ])
  })
})

test("a page size of 0 asks for the default page", async () => {
  const client = await start(demo, { shareAnonymousTasks: true })
  await client.unary(v1.SendMessage, hello())
  expect((await client.unary(v1.ListTasks, { pageSize: 0 })).value).toMatchObject({
    tasks: [{}],
    pageSize: 50
  })
})

test("the extensions that were activated are echoed under each version's name", async () => {
  const client = await start({ ...demo, extensions: [{ uri: "urn:a" }, { uri: "urn:b", required: true }] })
  const current = await client.unary(v1.SendMessage, hello(), { "a2a-extensions": ["urn:a", "urn:x, urn:b"] })
  expect(current.headers["a2a-extensions"]).toBe("urn:a, urn:b")
  const stream = client.stream(v03.SendStreamingMessage, helloV03(), { "x-a2a-extensions": "urn:b" })
  const [[old]] = await Promise.all([once(stream, "metadata"), stream.toArray()])
  expect(old.get("x-a2a-extensions")).toEqual(["urn:b"])
  expect((await client.unary(v1.SendMessage, hello())).reason).toBe("EXTENSION_SUPPORT_REQUIRED")
})

describe("errors", () => {
  test("name the field at fault, as the caller's version spells it", async () => {
    const client = await start()
    const empty = { message: message("", { parts: [] }) }
    expect(await client.unary(v1.SendMessage, empty)).toMatchObject({
      code: status.INVALID_ARGUMENT,
      details: [
        { reason: "INVALID_PARAMS", domain: "a2a-protocol.org" },
        { fieldViolations: [{ field: "message.parts" }] }
      ]
    })
    expect((await client.unary(v03.GetTask, { name: "1" })).message).toBe("name: Expected tasks/{id}")
  })

  test("say when to try again", async () => {
    const client = await start(demo, { limits: { requestsPerSecond: 1 } })
    const answers = await Promise.all(Array.from({ length: 30 }, () => client.unary(v1.GetTask, { id: "1" })))
    expect(answers.find(({ code }) => code === status.RESOURCE_EXHAUSTED).details).toMatchObject([
      { reason: "RATE_LIMITED" },
      { retryDelay: "1s" }
    ])
  })

  test("of any length and text fit the trailers", async () => {
    const client = dial(
      await listenOnGateway({ unary: () => Effect.fail(new Forbidden({ message: `a${"😀".repeat(9000)}` })) })
    )
    expect(await client.unary(v1.SendMessage, hello())).toMatchObject({
      code: status.PERMISSION_DENIED,
      message: expect.stringMatching(/^a😀😀/)
    })
  })
})

describe("bad input", () => {
  test("is refused without disturbing another call on the connection", async () => {
    const client = await start(demo, { limits: { requestBytes: 100_000, jsonDepth: 20 } })
    const { id } = (await client.unary(v1.SendMessage, { message: message("ask") })).value.task
    const subscription = client.stream(v1.SubscribeToTask, { id })
    await once(subscription, "metadata")

    const nested = (depth) => ({
      ...hello(),
      metadata: { a: JSON.parse("[".repeat(depth) + "]".repeat(depth)) }
    })
    const refusals = [
      [Buffer.from("not protobuf at all"), status.INVALID_ARGUMENT, /not a valid protobuf message/],
      [v1.SendMessage.request.encode(hello()).subarray(0, -2), status.INVALID_ARGUMENT, /premature EOF/],
      [Buffer.alloc(0), status.INVALID_ARGUMENT, /^message: /],
      [{ message: message("", { role: 7 }) }, status.INVALID_ARGUMENT, /^message.role: /],
      [{ ...hello(), metadata: { a: NaN } }, status.INVALID_ARGUMENT, /^metadata/],
      [nested(19), status.INVALID_ARGUMENT, /nested at most 20 deep/],
      [nested(400), status.INVALID_ARGUMENT, /nested at most 20 deep/],
      [{ message: message("x".repeat(100_000)) }, status.RESOURCE_EXHAUSTED, /larger than 100000 bytes/]
    ]
    for (const [request, code, said] of refusals) {
      expect(await client.unary(v1.SendMessage, request)).toMatchObject({
        code,
        message: expect.stringMatching(said),
        reason: expect.any(String)
      })
    }
    expect((await client.unary({ ...v1.GetTask, path: "/lf.a2a.v1.A2AService/Other" }, {})).code).toBe(
      status.UNIMPLEMENTED
    )
    expect((await client.unary(v1.SendMessage, nested(18))).value).toBeDefined()

    await client.unary(v1.CancelTask, { id })
    expect((await subscription.toArray()).at(-1).statusUpdate.status.state).toBe("TASK_STATE_CANCELED")
  })

  test("a request that is missing or never finishes is refused", async () => {
    const { open } = await dialHttp2((await listenGrpc(demo, { limits: { bodyMillis: 500 } })).address)
    const unfinished = open(v1.GetTask)
    unfinished.write(framed(Buffer.from("1234")).subarray(0, -1))
    const answers = await Promise.all([
      once(open(v1.GetTask).end(), "response"),
      once(unfinished, "response")
    ])
    expect(answers.map(([headers]) => [headers["grpc-status"], decodeURI(headers["grpc-message"])])).toEqual([
      ["3", "The call carried no request"],
      ["3", expect.stringContaining("did not arrive within")]
    ])
  })

  test("a request may take its time where there is no limit on it", async () => {
    const { address } = await listenGrpc(demo, { limits: { bodyMillis: Infinity } })
    const late = (await dialHttp2(address)).open(v1.GetTask)
    const answered = once(late, "response")
    await setTimeout(100)
    late.end(framed(v1.GetTask.request.encode({ id: "1" })))
    expect(Number((await answered)[0]["grpc-status"])).toBe(status.NOT_FOUND)
  })
})

test("a connection is told how many calls it may have open", async () => {
  const { settings } = await dialHttp2(
    (await listenGrpc(demo, { limits: { requestsPerConnection: 7 } })).address
  )
  expect(settings.maxConcurrentStreams).toBe(7)
})

test("a caller signs in through metadata, before its request is read", async () => {
  const { address } = await listenGrpc(demo, {
    auth: Auth.apiKeys([{ key: "a-long-enough-secret", subject: "ada" }])
  })
  expect(
    (await dial(address).unary(v1.SendMessage, hello(), { "x-api-key": "a-long-enough-secret" })).value
  ).toBeDefined()
  const [headers] = await once((await dialHttp2(address)).open(v1.SendMessage), "response")
  expect(headers["grpc-status"]).toBe(String(status.UNAUTHENTICATED))
})
