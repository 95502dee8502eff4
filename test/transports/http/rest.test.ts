import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { message } from "../../support/rpc.ts"
import { call, gatewayLayer, hosts, http, reasonOf } from "./support.ts"

/** A server that answers each call with the operation and parameters that it read. */
const mirror = () => {
  const unary = (operation, params) => Effect.succeed({ value: { operation, params }, extensions: [] })
  return hosts["its own server"](gatewayLayer(demo, {}, () => ({ unary })))
}

const configs = "tasks/t/pushNotificationConfigs"

test("each route reaches its operation, with a tenant and without", async () => {
  const url = await mirror()
  for (const [method, path, operation, params] of [
    ["POST", "message:send", "SendMessage", {}],
    ["GET", "tasks", "ListTasks", {}],
    ["GET", "tasks/", "ListTasks", {}],
    ["GET", "tasks/tasks", "GetTask", { id: "tasks" }],
    ["GET", "tasks/a%2Fb%3Asubscribe", "GetTask", { id: "a/b:subscribe" }],
    ["POST", "tasks/urn:a:cancel", "CancelTask", { id: "urn:a" }],
    ["POST", configs, "CreateTaskPushNotificationConfig", { taskId: "t" }],
    ["GET", configs, "ListTaskPushNotificationConfigs", { taskId: "t" }],
    ["GET", `${configs}/urn:c`, "GetTaskPushNotificationConfig", { taskId: "t", id: "urn:c" }],
    ["DELETE", `${configs}/c%2F1`, "DeleteTaskPushNotificationConfig", { taskId: "t", id: "c/1" }],
    ["GET", "extendedAgentCard", "GetExtendedAgentCard", {}]
  ] as const) {
    expect((await call(url + path, { method })).body).toEqual({ operation, params })
    expect((await call(`${url}/${path}`, { method })).body).toEqual({ operation, params })
    expect((await call(`${url}a%2Fb/${path}`, { method })).body).toEqual({
      operation,
      params: { ...params, tenant: "a/b" }
    })
  }
})

test("the path wins over the body and the query", async () => {
  const url = await mirror()
  const body = { tenant: "other", id: "other", metadata: { kept: 1 } }
  expect((await call(`${url}acme/tasks/t:cancel`, { body })).body.params).toEqual({
    ...body,
    tenant: "acme",
    id: "t"
  })
  expect((await call(`${url}acme/tasks/t?id=x&tenant=y`)).body.params).toEqual({ tenant: "acme", id: "t" })
})

test("/v1 is 0.3, unless the caller speaks 1.0", async () => {
  const { url } = await listen(demo)
  const { task } = (await call(`${url}v1/message:send`, { body: { message: message("hi") } })).body
  expect(await call(`${url}v1/tasks/${task.id}`)).toMatchObject({
    status: 200,
    headers: { "cache-control": "no-store" }
  })
  expect(await http(`${url}v1/tasks/${task.id}`)).toMatchObject({ status: 404, body: { code: -32001 } })
  const mixed = await call(`${url}tasks`, { headers: { "a2a-version": "0.3" } })
  expect(mixed.body.error.message).toBe("A2A 0.3 has no such path: it is one of 1.0")
})

test("without 0.3, a call has to name its version", async () => {
  const { url } = await listen(demo, {}, { v03: false })
  expect(reasonOf(await http(`${url}tasks`))).toBe("VERSION_NOT_SUPPORTED")
  expect((await http(`${url}v1/tasks/x`)).body.code).toBe(-32009)
  expect((await http(`${url}tasks?A2A-Version=1.0`)).status).toBe(200)
})

test("query parameters filter and trim a list", async () => {
  const { url } = await listen(demo)
  for (const text of ["ask", "hi"]) await call(`${url}message:send`, { body: { message: message(text) } })
  const list = async (query) => (await call(`${url}tasks?${query}`)).body
  for (const query of [
    "status=TASK_STATE_COMPLETED&includeArtifacts=true",
    "status=3&include_artifacts=True"
  ]) {
    expect((await list(query)).tasks).toMatchObject([{ artifacts: [{ parts: [{ text: "hi" }] }] }])
  }
  const trimmed = await list("pageSize=1&historyLength=0&includeArtifacts=false&pageToken=&status=")
  expect(trimmed).toMatchObject({ pageSize: 1, totalSize: 2 })
  expect(Object.keys(trimmed.tasks[0])).toEqual(["id", "contextId", "status"])
  expect((await list("includeArtifacts=yes")).error.details[1].fieldViolations[0].field).toBe(
    "includeArtifacts"
  )
})

test("the protocol's media type goes to those who name it", async () => {
  const { url } = await listen(demo)
  const typeOf = async (headers) => (await call(`${url}tasks/missing`, { headers })).headers["content-type"]
  expect(await typeOf({ accept: "*/*" })).toBe("application/json")
  expect(await typeOf({ accept: "application/a2a+json, application/json" })).toBe("application/a2a+json")
  expect(await typeOf({ "content-type": "application/a2a+json" })).toBe("application/a2a+json")
})

test("bad input gets a status in REST's shape", async () => {
  const { url } = await listen(demo)
  const form = { "content-type": "application/x-www-form-urlencoded" }
  for (const [path, options, code, reason] of [
    ["message:send", { body: "{" }, 400, "JSON_PARSE"],
    ["message:send", { body: "[]" }, 400, "INVALID_REQUEST"],
    ["message:send", { body: "" }, 400, "INVALID_PARAMS"],
    ["tasks/x:cancel", { body: "", headers: form }, 415, "CONTENT_TYPE_NOT_SUPPORTED"],
    ["tasks/%E9", {}, 400, "INVALID_PARAMS"],
    ["tasks/%00", {}, 400, "INVALID_PARAMS"],
    ["tasks/x:subscribe", { method: "POST" }, 404, "TASK_NOT_FOUND"]
  ] as const) {
    expect(await call(url + path, options)).toMatchObject({
      status: code,
      body: { error: { code, details: expect.arrayContaining([expect.objectContaining({ reason })]) } }
    })
  }
})
