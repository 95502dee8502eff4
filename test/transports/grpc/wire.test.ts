import * as Sdk from "@a2a-js/sdk"
import { A2AService } from "@a2a-js/sdk/server/grpc"
import { fromBinary, fromJson, ScalarType, toBinary, toJson } from "@bufbuild/protobuf"
import { A2AService as A2AServiceV03 } from "a2a-sdk-v03/server/grpc"
import * as Result from "effect/Result"
import { describe, expect, test } from "vitest"
import { a2aV03 } from "../../../src/transports/grpc/wire/a2a-v03.ts"
import { a2aV1 } from "../../../src/transports/grpc/wire/a2a-v1.ts"
import { codecOf, TooDeep } from "../../../src/transports/grpc/wire/codec.ts"
import { seeded } from "../../support/random.ts"
import { sampler } from "./samples.ts"

const rounds = 40

/** The JavaScript SDK's 0.3 proto is the tagged one, without what Python's added. */
const pythonOnly = ["a2a.v1.Part.metadata", "a2a.v1.FilePart.name", "a2a.v1.AgentCard.icon_url"]
const isOfficial = (field) => !pythonOnly.includes(`${field.parent.typeName}.${field.name}`)

/** A ProtoJSON value as the SDKs hold it: every field present, under its proto name, and enums as numbers. */
const held = (desc, json) => {
  if (/^google\.protobuf\.(?!Empty)/.test(desc.typeName)) return json
  const value = (field, item) => {
    if (field.message) return held(field.message, item)
    if (field.enum) return field.enum.values.find(({ name }) => name === item).number
    return field.scalar === ScalarType.BYTES ? Buffer.from(item, "base64") : item
  }
  const zero = (field) =>
    field.message || field.proto.proto3Optional
      ? undefined
      : ({ [ScalarType.STRING]: "", [ScalarType.BOOL]: false }[field.scalar] ?? 0)
  const member = (field) => {
    const given = json[field.jsonName]
    if (field.kind === "oneof") {
      const set = field.fields.find(({ jsonName }) => jsonName in json)
      return set && { $case: set.localName, value: value(set, json[set.jsonName]) }
    }
    if (field.fieldKind === "list") return (given ?? []).map((item) => value(field, item))
    if (field.fieldKind === "map") {
      return Object.fromEntries(Object.entries(given ?? {}).map(([key, item]) => [key, value(field, item)]))
    }
    return given === undefined ? zero(field) : value(field, given)
  }
  return Object.fromEntries(desc.members.filter(isOfficial).map((field) => [field.localName, member(field)]))
}

describe.each([
  ["1.0", a2aV1, A2AService],
  ["0.3", a2aV03, A2AServiceV03]
])("A2A %s", (version, file, official) => {
  const [{ typeName, methods }] = file.services

  test("has the official SDK's rpcs", () => {
    const ours = methods.map(({ name, methodKind }) => [`/${typeName}/${name}`, methodKind !== "unary"])
    const theirs = Object.values(official).map(({ path, responseStream }) => [path, responseStream])
    expect(Object.fromEntries(ours)).toEqual(Object.fromEntries(theirs))
  })

  test.each(methods.map((method) => [method.name, method]))(
    "%s has the official SDK's bytes",
    (_, method) => {
      // The 0.3 SDK cannot write a null.
      const sample = sampler(1, { includes: isOfficial, nulls: version === "1.0" })
      for (const [side, desc] of Object.entries({ request: method.input, response: method.output })) {
        const codec = codecOf(desc)
        for (let round = 0; round < rounds; round++) {
          const json = sample(desc)
          const bytes = official[method.localName][`${side}Serialize`](held(desc, json))
          expect(codec.encode(json).toString("hex")).toBe(bytes.toString("hex"))
          expect(codec.decode(bytes)).toEqual(json)
          // Strictly, so that a field which only the SDK knows shows up.
          expect(official[method.localName][`${side}Deserialize`](bytes)).toStrictEqual(held(desc, json))
        }
      }
    }
  )

  test("every message reads and writes as the protobuf library's own ProtoJSON does", () => {
    const sample = sampler(2)
    for (const desc of file.messages) {
      for (let round = 0; round < 10; round++) {
        const json = sample(desc)
        expect(codecOf(desc).decode(toBinary(desc, fromJson(desc, json)))).toEqual(json)
        expect(toJson(desc, fromBinary(desc, codecOf(desc).encode(json)))).toEqual(json)
      }
    }
  })
})

const messageNamed = (name) => a2aV1.messages.find((message) => message.name === name)
const codecNamed = (name) => codecOf(messageNamed(name))

test("1.0's JSON names are the official SDK's", () => {
  const sample = sampler(3)
  for (const { input, output } of a2aV1.services[0].methods) {
    for (const desc of [input, output].filter(({ name }) => name !== "Empty")) {
      const json = sample(desc)
      expect(Reflect.get(Sdk, desc.name).toJSON(held(desc, json))).toEqual(json)
    }
  }
})

describe("reading", () => {
  const Part = codecNamed("Part")
  const Task = codecNamed("Task")

  test("the last member of a oneof counts, and a message that comes twice is merged", () => {
    expect(Part.decode(Buffer.concat([Part.encode({ text: "a" }), Part.encode({ url: "b" })]))).toEqual({
      url: "b"
    })
    const halves = [{ state: "TASK_STATE_WORKING" }, { message: { messageId: "m" } }]
    expect(Task.decode(Buffer.concat(halves.map((status) => Task.encode({ status }))))).toEqual({
      status: { ...halves[0], ...halves[1] }
    })
  })

  test("unknown fields, and known ones of another wire type, are skipped", () => {
    expect(Part.decode(Buffer.from("f80105" + "0807" + "0a0161" + "9a06026869", "hex"))).toEqual({
      text: "a"
    })
  })

  test("a key named __proto__ stays data", () => {
    const json = '{"data":{"__proto__":{"admin":true}}}'
    const part = Part.decode(Part.encode(JSON.parse(json)))
    expect(JSON.stringify(part)).toBe(json)
    expect(part.data.admin).toBeUndefined()
  })

  test.each([
    ["2026-01-31T09:30:00Z", "2026-01-31T09:30:00.000Z"],
    ["2026-01-31T09:30:00.1234Z", "2026-01-31T09:30:00.123400Z"],
    ["1969-12-31T23:59:59.000000001Z", "1969-12-31T23:59:59.000000001Z"]
  ])("the time %s comes back as %s", (timestamp, read) => {
    expect(Task.decode(Task.encode({ status: { timestamp } })).status.timestamp).toBe(read)
  })

  test("nesting is refused only past the limit", () => {
    const nested = (depth) =>
      Part.encode({ data: JSON.parse(`${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`) })
    expect(() => Part.decode(nested(9), 10)).not.toThrow()
    expect(() => Part.decode(nested(11), 10)).toThrow(TooDeep)
  })

  test("cut bytes are refused wherever the protobuf library refuses them", () => {
    const random = seeded(4)
    const desc = messageNamed("SendMessageRequest")
    const sample = sampler(4)
    const codec = codecOf(desc)
    const throws = (read) => Result.isFailure(Result.try(read))
    let refused = 0
    for (let round = 0; round < 300; round++) {
      const whole = codec.encode(sample(desc))
      const cut = whole.subarray(0, random.below(whole.length))
      expect(throws(() => codec.decode(cut))).toBe(throws(() => fromBinary(desc, cut)))
      refused += Number(throws(() => codec.decode(cut)))
    }
    expect(refused).toBeGreaterThan(200)
    expect(() => Part.decode(Buffer.from("0a02c328", "hex"))).toThrow(/utf-8/)
  })
})
