import { Result } from "effect"
import { describe, expect, it } from "vitest"
import { InternalError, TaskNotFound } from "../../../src/domain/protocol/errors.ts"
import { Frame } from "../../../src/domain/task/frames.ts"
import { operations } from "../../../src/transports/gateway/operations.ts"
import * as V03 from "../../../src/transports/v03/index.ts"
import { dialects, sent } from "./values.ts"

const read = (dialect, operation, params) =>
  Result.merge(
    Result.mapError(
      operations[operation].decodeRequest(dialects[dialect].readRequest(operation, params)),
      (error) => dialects[dialect].explain(operation, error)
    )
  )
const tagged = (details = {}) => ({
  kind: "message",
  messageId: "m",
  role: "user",
  parts: [{ kind: "text", text: "hi" }],
  ...details
})
const proto = (details = {}) => ({ messageId: "m", role: "ROLE_USER", content: [{ text: "hi" }], ...details })
const ids = { taskId: "t", contextId: "c" }

describe("writing 0.3", () => {
  const parts = [{ text: "a", mediaType: "text/markdown" }, { raw: "AA==", filename: "f" }, { data: [1, 2] }]
  const message = { messageId: "m", role: "ROLE_AGENT", parts }
  const canceled = new Frame(2, {
    statusUpdate: { ...ids, status: { state: "TASK_STATE_CANCELED", message } }
  })

  it("tags everything with a kind on JSON-RPC", () => {
    expect(JSON.parse(V03.jsonRpc.frameJson(canceled))).toStrictEqual({
      kind: "status-update",
      ...ids,
      final: true,
      status: {
        state: "canceled",
        message: {
          kind: "message",
          messageId: "m",
          role: "agent",
          parts: [
            { kind: "text", text: "a" },
            { kind: "file", file: { bytes: "AA==", name: "f" } },
            { kind: "data", data: { value: [1, 2] }, metadata: { data_part_compat: true } }
          ]
        }
      }
    })
  })

  it("follows the proto on REST", () => {
    expect(JSON.parse(V03.rest.frameJson(canceled))).toStrictEqual({
      statusUpdate: {
        ...ids,
        final: true,
        status: {
          state: "TASK_STATE_CANCELLED",
          message: {
            messageId: "m",
            role: "ROLE_AGENT",
            content: [
              { text: "a" },
              { file: { fileWithBytes: "AA==", name: "f" } },
              { data: { data: { value: [1, 2] } }, metadata: { data_part_compat: true } }
            ]
          }
        }
      }
    })
  })

  it("calls final the update that closes its stream, and no other", () => {
    const asking = { statusUpdate: { ...ids, status: { state: "TASK_STATE_INPUT_REQUIRED" } } }
    expect(V03.jsonRpc.writeFrame(new Frame(2, asking)).final).toBe(true)
    expect(V03.jsonRpc.writeFrame(new Frame(2, asking, false)).final).toBe(false)
  })

  it("writes a REST error as JSON-RPC's error object, with the name that Python goes by", () => {
    const error = { message: "Gone" }
    expect(V03.writeRestError(new TaskNotFound(error))).toMatchObject({
      ...error,
      code: -32001,
      type: "TaskNotFoundError"
    })
    expect(V03.writeRestError(new InternalError(error)).type).toBe("InternalError")
  })

  it("always says whether a send blocks, and names no tenant", () => {
    expect(sent(V03.rest.writeRequest("SendMessage", { tenant: "a", message }))).toStrictEqual({
      message: expect.anything(),
      configuration: { blocking: true }
    })
    expect(V03.jsonRpc.writeRequest("GetTask", { tenant: "a", id: "t" })).toStrictEqual({ id: "t" })
  })
})

describe("reading 0.3", () => {
  it.each([
    ["jsonRpc", undefined, undefined],
    ["jsonRpc", {}, undefined],
    ["jsonRpc", { blocking: false }, true],
    ["rest", undefined, undefined],
    ["rest", {}, true],
    ["rest", { blocking: true }, undefined]
  ])("on %s, the configuration %j has returnImmediately %s", (dialect, configuration, expected) => {
    const message = dialect === "rest" ? proto() : tagged()
    expect(read(dialect, "SendMessage", { message, configuration }).configuration?.returnImmediately).toBe(
      expected
    )
  })

  it("takes the proto's own field names, enum numbers, and the schema's spelling over REST", () => {
    const expected = { messageId: "m", role: "ROLE_USER", parts: [{ url: "u", mediaType: "a/b" }] }
    const content = [{ file: { file_with_uri: "u", mime_type: "a/b" } }]
    expect(read("rest", "SendMessage", { request: { message_id: "m", role: 1, content } }).message).toEqual(
      expected
    )
    const parts = [{ kind: "file", file: { uri: "u", mimeType: "a/b" } }]
    expect(read("rest", "SendMessage", { message: tagged({ parts }) }).message).toEqual(expected)
  })

  it("takes parts without a kind, and does not unwrap data that only looks wrapped", () => {
    const parts = [{ text: "a" }, { data: { data: 1 } }, { kind: "data", data: { value: 7 } }]
    expect(read("jsonRpc", "SendMessage", { message: tagged({ parts }) }).message.parts).toEqual([
      { text: "a" },
      { data: { data: 1 } },
      { data: { value: 7 } }
    ])
  })

  it("takes either body for a new push configuration over REST, and the path's task wins", () => {
    const config = { name: "tasks/other/pushNotificationConfigs/c", pushNotificationConfig: { url: "u" } }
    for (const body of [config, { parent: "tasks/other", config }]) {
      expect(read("rest", "CreateTaskPushNotificationConfig", { ...body, taskId: "t" })).toEqual({
        taskId: "t",
        id: "c",
        url: "u"
      })
    }
  })

  it("reads a time without a zone as UTC, and a webhook's body in either version", () => {
    const status = { state: "working", timestamp: "2026-01-31T09:30:00.123456" }
    const decode = (body) =>
      Result.merge(
        operations.SubscribeToTask.decodeResponse(
          V03.notificationDialect(body).readResponse("SubscribeToTask", body)
        )
      )
    const task = {
      id: "t",
      contextId: "c",
      status: { state: "TASK_STATE_WORKING", timestamp: `${status.timestamp}Z` }
    }
    expect(decode({ kind: "task", id: "t", contextId: "c", status })).toEqual({ task })
    expect(decode({ task })).toEqual({ task })
  })

  const part = (value) => ({ message: tagged({ parts: [value] }) })
  const push = { url: "u", authentication: { schemes: [] } }
  // prettier-ignore
  it.each([
    ["jsonRpc", "SendMessage", {}, "message"],
    ["jsonRpc", "SendMessage", { message: tagged({ role: "robot" }) }, 'message.role: Expected "user" or "agent"'],
    ["jsonRpc", "SendMessage", part({ kind: "video", text: "a" }), "message.parts[0]: Expected kind"],
    ["jsonRpc", "SendMessage", part({ kind: "text", data: {} }), "message.parts[0]: Expected kind"],
    ["jsonRpc", "SendMessage", part({ kind: "file", file: { bytes: "AA==", uri: "u" } }), "message.parts[0]: "],
    ["jsonRpc", "SendMessage", part({ kind: "file", file: { bytes: "%" } }), "message.parts[0].file.bytes: "],
    ["jsonRpc", "SendMessage", part({ kind: "file", file: { uri: "u", name: 1 } }), "message.parts[0].file.name: "],
    ["jsonRpc", "SendMessage", { message: tagged(), configuration: { blocking: "no" } }, "configuration.blocking: "],
    ["jsonRpc", "SendMessage", { message: tagged(), configuration: { pushNotificationConfig: push } }, "configuration.pushNotificationConfig.authentication.schemes: "],
    ["jsonRpc", "CreateTaskPushNotificationConfig", { taskId: "t" }, "pushNotificationConfig.url: "],
    ["jsonRpc", "DeleteTaskPushNotificationConfig", { id: "t" }, "pushNotificationConfigId: "],
    ["jsonRpc", "ListTaskPushNotificationConfigs", {}, "id: "],
    ["jsonRpc", "GetTask", [], "params: "],
    ["rest", "SendMessage", { message: proto({ content: [] }) }, "message.content: "],
    ["rest", "SendMessage", { message: proto({ content: [{ text: "a", data: { data: {} } }] }) }, "message.content[0]: "],
    ["rest", "SendMessage", { message: proto({ content: [{ data: { city: "Oslo" } }] }) }, "message.content[0]: "],
    ["rest", "SendMessage", { message: proto({ content: [{ file: { fileWithBytes: "%" } }] }) }, "message.content[0].file.fileWithBytes: "],
    ["grpc", "GetTask", { name: "t" }, "name: Expected tasks/{id}"],
    ["grpc", "GetTaskPushNotificationConfig", { name: "tasks/t" }, "name: Expected tasks/{id}/pushNotificationConfigs/{id}"],
    ["grpc", "ListTaskPushNotificationConfigs", {}, "parent: Expected tasks/{id}"]
  ])("on %s, refuses %s of %j in the caller's terms", (dialect, operation, params, start) => {
    expect(read(dialect, operation, params).message.slice(0, start.length)).toBe(start)
  })
})
