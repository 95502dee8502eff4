import { Result } from "effect"
import { describe, expect, it } from "vitest"
import { decoder } from "../../src/domain/protocol/decode.ts"
import { ceilToMillis } from "../../src/domain/protocol/protojson.ts"
import {
  AgentCard,
  dataPart,
  filePart,
  ListTasksRequest,
  Message,
  Part,
  SendMessageRequest,
  textOf,
  userMessage
} from "../../src/index.ts"

const read = (schema, input) => Result.getOrThrow(decoder(schema)(input))
const refusal = (schema, input) => Result.getOrThrow(Result.flip(decoder(schema)(input))).violations[0]
const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "hi" }] }

describe("reading ProtoJSON", () => {
  it("takes snake_case names, enum numbers and numeric strings", () => {
    expect(
      read(SendMessageRequest, {
        message: { message_id: "m", context_id: "c", role: 1, parts: [{ url: "u", media_type: "a/b" }] },
        configuration: { history_length: "3", return_immediately: true }
      })
    ).toStrictEqual({
      message: { messageId: "m", contextId: "c", role: "ROLE_USER", parts: [{ url: "u", mediaType: "a/b" }] },
      configuration: { historyLength: 3, returnImmediately: true }
    })
  })

  it("drops unknown, null and zero fields, but keeps those with presence", () => {
    expect(
      read(Message, { ...message, kind: "message", taskId: "", metadata: null, extensions: [] })
    ).toStrictEqual(message)
    expect(
      read(ListTasksRequest, { historyLength: 0, includeArtifacts: false, pageToken: "" })
    ).toStrictEqual({
      historyLength: 0,
      includeArtifacts: false
    })
  })

  it.each([[{ text: "" }], [{ data: null }], [{ data: 0 }], [{ data: [] }], [{ raw: "" }]])(
    "keeps the part %j",
    (part) => expect(read(Part, part)).toStrictEqual(part)
  )

  it("keeps a metadata key named __proto__ as data", () => {
    const metadata = JSON.parse('{"__proto__":{"admin":true}}')
    expect(JSON.stringify(read(Message, { ...message, metadata }).metadata)).toBe(
      '{"__proto__":{"admin":true}}'
    )
  })

  it.each([
    ["+/8=", "+/8="],
    ["-_8", "+/8="],
    ["YQ", "YQ=="]
  ])("reads the bytes %s as %s", (raw, padded) => expect(read(Part, { raw }).raw).toBe(padded))

  it.each([
    ["2026-01-31T09:30:00.123456789Z", "2026-01-31T09:30:00.123456789Z"],
    ["2026-01-31T00:30:00.5+02:00", "2026-01-30T22:30:00.5Z"]
  ])("reads the time %s as %s", (given, utc) =>
    expect(read(ListTasksRequest, { statusTimestampAfter: given }).statusTimestampAfter).toBe(utc)
  )

  it("rounds a time up to the millisecond only if it has a finer part", () => {
    expect(ceilToMillis("1970-01-01T00:00:00.001000Z")).toBe(1)
    expect(ceilToMillis("1970-01-01T00:00:00.001001Z")).toBe(2)
  })

  it.each([
    [SendMessageRequest, {}, "message"],
    [SendMessageRequest, { message: { ...message, parts: [] } }, "message.parts"],
    [
      SendMessageRequest,
      { message: { ...message, parts: [{ text: "a" }, { text: "a", url: "b" }] } },
      "message.parts[1]"
    ],
    [SendMessageRequest, { message: { ...message, parts: [{ raw: "a" }] } }, "message.parts[0].raw"],
    [SendMessageRequest, { message: { ...message, role: "user" } }, "message.role"],
    [SendMessageRequest, { message: { ...message, messageId: "" } }, "message.messageId"],
    [SendMessageRequest, { message: { ...message, contextId: "a\0b" } }, "message.contextId"],
    [SendMessageRequest, { message, configuration: { historyLength: -1 } }, "configuration.historyLength"],
    [SendMessageRequest, { message: { ...message, taskId: 0 } }, "message.taskId"],
    [SendMessageRequest, { message, configuration: false }, "configuration"],
    [Part, { raw: "YWJj    " }, "raw"],
    [Part, { raw: "YQ==YQ==" }, "raw"],
    [ListTasksRequest, { pageSize: 0 }, "pageSize"],
    [ListTasksRequest, { pageSize: 101 }, "pageSize"],
    [ListTasksRequest, { status: 99 }, "status"],
    [ListTasksRequest, { statusTimestampAfter: "Jan 1 2024" }, "statusTimestampAfter"],
    [ListTasksRequest, { statusTimestampAfter: "2026-02-30T00:00:00Z" }, "statusTimestampAfter"]
  ])("names the field at fault (%#)", (schema, input, field) =>
    expect(refusal(schema, input).field).toBe(field)
  )

  it("reads a card with null lists and bare scopes", () => {
    const card = read(AgentCard, {
      name: "A",
      supportedInterfaces: [],
      skills: null,
      securityRequirements: [{ schemes: { oauth: ["read"] } }]
    })
    expect(card.skills).toEqual([])
    expect(card.securityRequirements).toEqual([{ schemes: { oauth: { list: ["read"] } } }])
  })
})

describe("constructors and readers", () => {
  it("make a valid message of mixed content", () => {
    const made = userMessage(["a", dataPart([1]), filePart(new Uint8Array([255]), { filename: "f" }), "b"])
    expect(read(Message, made).parts).toEqual([
      { text: "a" },
      { data: [1] },
      { raw: "/w==", filename: "f" },
      { text: "b" }
    ])
    expect(textOf(made)).toBe("ab")
  })

  it("read a task's text from its artifacts, or else from its status", () => {
    const task = { id: "t", contextId: "c", status: { state: "TASK_STATE_COMPLETED", message } }
    expect(textOf(task)).toBe("hi")
    expect(
      textOf({ task: { ...task, artifacts: [{ artifactId: "a", parts: [{ text: "x" }, { text: "y" }] }] } })
    ).toBe("xy")
  })
})
