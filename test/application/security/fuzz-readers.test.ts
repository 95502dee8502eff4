/** Spoiled answers, as a client's readers meet them: each gives a value or a refusal, and never throws. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { cardOf } from "../../../src/application/card/card.ts"
import { verifyCard } from "../../../src/application/card/signing/verify.ts"
import { errorFromWire } from "../../../src/transports/gateway/errors.ts"
import { protocols } from "../../../src/transports/grpc/rpcs.ts"
import { pullEvents } from "../../../src/transports/http/client/events.ts"
import { readResult } from "../../../src/transports/client/normalize/result.ts"
import * as V03 from "../../../src/transports/v03/index.ts"
import { seeded } from "../../support/random.ts"
import { corrupt, mutate, samplesAbout, times } from "./mutations.ts"
import { mirror } from "./support.ts"

const { SendMessage: send, CreateTaskPushNotificationConfig: config } = samplesAbout("t")
const status = { state: "TASK_STATE_WORKING", message: send.message, timestamp: "2026-01-31T09:30:00Z" }
const artifact = { artifactId: "a", parts: send.message.parts }
const task = { id: "t", contextId: "c", status, artifacts: [artifact], history: [send.message] }
const interfaces = ["1.0", "0.3"].map((protocolVersion) => ({
  url: "https://agent.test/",
  protocolBinding: "JSONRPC",
  protocolVersion
}))
const card = cardOf(mirror, interfaces, { key: { apiKeySecurityScheme: { location: "header", name: "k" } } })

const answers = [
  ["SendMessage", { task }],
  ["SubscribeToTask", { statusUpdate: { taskId: "t", contextId: "c", status } }],
  ["SubscribeToTask", { artifactUpdate: { taskId: "t", contextId: "c", artifact, append: true } }],
  ["ListTaskPushNotificationConfigs", { configs: [config] }],
  ["GetExtendedAgentCard", card]
]

/** Checks that the inputs were neither all accepted nor all refused. */
const fuzz = async (count, attempt) => {
  const random = seeded(1)
  const outcomes = new Set()
  for (const _ of times(count)) outcomes.add(await attempt(random))
  expect(outcomes).toEqual(new Set([true, false]))
}

const { untranslated, jsonRpc, rest, grpc } = V03

test.each(Object.entries({ untranslated, jsonRpc, rest, grpc }))(
  "the %s dialect and ProtoJSON",
  (_, dialect) =>
    fuzz(500, (random) => {
      const [operation, answer] = random.pick(answers)
      const json = JSON.parse(mutate(random, dialect.writeResponse(operation, answer)))
      return Result.isSuccess(readResult(operation, dialect, json))
    })
)

test.each(Object.values(protocols))("the protobuf codec of $version", ({ rpcs, dialect }) =>
  fuzz(1_000, (random) => {
    const [operation, answer] = random.pick(answers)
    const { encode, decode } = rpcs.get(operation).response
    // The codec's way of refusing is to throw.
    const decoded = Result.try(() =>
      decode(corrupt(random, encode(dialect.writeResponse(operation, answer))))
    )
    if (Result.isFailure(decoded)) return false
    return Result.isSuccess(readResult(operation, dialect, decoded.success))
  })
)

test("an error's details", () =>
  fuzz(500, (random) => {
    const details = [
      { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: "RATE_LIMITED" },
      { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "1s" }
    ]
    return errorFromWire({ message: "", details: JSON.parse(mutate(random, details)) })._tag === "RateLimited"
  }))

test("a signed card", () =>
  fuzz(200, async (random) => {
    const signed = { ...V03.hybridCard(card), signatures: [{ protected: "e30", signature: "AA" }] }
    const refusal = await Effect.runPromise(
      Effect.flip(verifyCard(JSON.parse(mutate(random, signed)), { keys: [] }))
    )
    return refusal.message.includes("trusted keys")
  }))

test("server-sent events, however they are cut and ended", () => {
  const read = (pieces) => {
    const response = { read: Effect.sync(() => pieces.shift()) }
    const pull = pullEvents(response, 100, (data) => Result.succeed(data))
    return Effect.runSync(Effect.result(Stream.runCollect(Stream.fromPull(Effect.succeed(pull)))))
  }
  const cut = (random, whole) => whole.match(new RegExp(`[^]{1,${1 + random.below(12)}}`, "g")) ?? []
  const lines = [
    "id: 1",
    "data: é漢",
    "",
    ": comment",
    "retry: 5",
    "data:a",
    "data: b",
    "",
    "id: 2",
    "data: c",
    "",
    ""
  ]
  const expected = [
    { response: "é漢", position: "1" },
    { response: "a\nb", position: undefined },
    { response: "c", position: "2" }
  ]
  return fuzz(500, (random) => {
    const whole = lines.join(random.pick(["\n", "\r\n", "\r"]))
    expect(read(cut(random, whole)).success).toEqual(expected)
    const endless = random.chance(0.1) ? "x".repeat(200) : ""
    return Result.isSuccess(read(cut(random, corrupt(random, whole).toString() + endless)))
  })
})
