import { gzipSync } from "node:zlib"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Layer from "effect/Layer"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { RateLimited, Unavailable } from "../../../src/index.ts"
import { listen } from "../../support/engine.ts"
import { answerOf, message } from "../../support/rpc.ts"
import { call, envelope, gatewayLayer, hosts, http, sendBody } from "./support.ts"

const missingTask = (method, id = 1) => envelope(method, { id: "missing" }, id)

test.for([
  // [header, query, method, with 0.3, without]
  ["1.0", "", "GetTask", -32001, -32001],
  ["1.0.1", "", "GetTask", -32001, -32001],
  [undefined, "?A2A-Version=1.0", "GetTask", -32001, -32001],
  ["1.0", "?a2a-version=9.9", "GetTask", -32001, -32001],
  [undefined, "?a2a-version=9.9", "GetTask", -32009, -32009],
  [undefined, "", "GetTask", -32001, -32009],
  ["", "", "tasks/get", -32001, -32009],
  ["0.3", "", "tasks/get", -32001, -32009],
  ["0.3", "", "GetTask", -32601, -32009],
  ["1.0", "", "tasks/get", -32601, -32601],
  ["1.0", "", "constructor", -32601, -32601]
])("version %j%s with %s", async ([version, query, method, ...expected]) => {
  const headers = {
    "content-type": "application/json",
    ...(version !== undefined && { "a2a-version": version })
  }
  const codes = []
  for (const v03 of [true, false]) {
    const { url } = await listen(demo, {}, { v03 })
    codes.push((await http(url + query, { headers, body: missingTask(method) })).body.error.code)
  }
  expect(codes).toEqual(expected)
})

test.for(["GetTask", "ListTasks"])("%s answers under the very digits of a 64-bit id", async (method) => {
  const { url } = await listen(demo)
  const body = `{"jsonrpc":"2.0","params":{"id":"missing"},"method":"${method}","id": 1798876800123456789}`
  const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body })
  expect(await response.text()).toMatch(/^{"jsonrpc":"2.0","id":1798876800123456789,"/)
})

test("no type that a form can post is taken", async () => {
  const { url } = await listen(demo)
  for (const type of [
    "text/plain",
    "application/x-www-form-urlencoded",
    "text/plain; application/json",
    undefined
  ]) {
    const reply = await http(url, { headers: type && { "content-type": type }, body: sendBody("hi") })
    expect(reply).toMatchObject({ status: 415, body: { jsonrpc: "2.0", id: null, error: { code: -32005 } } })
  }
  expect((await call(url, { body: envelope("ListTasks") })).body.result.totalSize).toBe(0)
})

test("a byte order mark, CRLF and a charset change nothing", async () => {
  const { url } = await listen(demo)
  const body = `\uFEFF${JSON.stringify(sendBody("é"), null, 2).replaceAll("\n", "\r\n")}\r\n\r\n`
  const reply = await call(url, { headers: { "content-type": "Application/JSON; charset=UTF-8" }, body })
  expect(answerOf(reply.body.result.task)).toBe("é")
})

test("a body that is no request is refused with its cause", async () => {
  const { url } = await listen(demo)
  const refusal = async (body, headers) => {
    const { id, error } = (await call(url, { body, headers })).body
    return `${id} ${error.code} ${error.message}`
  }
  const text = JSON.stringify(sendBody("é"))
  expect(await refusal(Buffer.from(text, "latin1"))).toBe("null -32700 The request is not UTF-8 text")
  expect(await refusal(gzipSync(text), { "content-encoding": "gzip" })).toContain("Content-Encoding")
  expect(await refusal("")).toMatch(/^null -32700 /)
  expect(await refusal([sendBody("hi")])).toBe("null -32600 Expected one JSON-RPC request object")
  expect(await refusal({ id: 7, method: "GetTask" })).toBe('7 -32600 jsonrpc: Expected "2.0"')
  expect(await refusal(missingTask("GetTask", {}))).toMatch(/^null -32600 id: /)
  expect(await refusal(envelope("GetTask", ["id"]))).toMatch(/^1 -32602 /)
})

test("an id comes back as it was sent, and a request without one is answered under null", async () => {
  const { url } = await listen(demo)
  for (const id of [0, "", 'a"\n', 1.5, null, undefined]) {
    const { body } = await call(url, { body: { ...sendBody("hi"), id } })
    expect([body.id, answerOf(body.result.task)]).toEqual([id ?? null, "hi"])
  }
})

test("active extensions are echoed under each version's header", async () => {
  const { url } = await listen({ ...demo, extensions: [{ uri: "urn:known" }] })
  const asked = "urn:unknown, urn:known"
  const stream = envelope("SendStreamingMessage", { message: message("hi") })
  for (const body of [sendBody("hi"), stream]) {
    expect((await call(url, { body, headers: { "a2a-extensions": asked } })).headers["a2a-extensions"]).toBe(
      "urn:known"
    )
  }
  const old = await call(url, {
    body: envelope("message/send", {
      message: { messageId: "1", role: "user", parts: [{ kind: "text", text: "hi" }] }
    }),
    headers: { "a2a-version": "0.3", "x-a2a-extensions": asked }
  })
  expect(old.headers["x-a2a-extensions"]).toBe("urn:known")
})

test.for([
  [Effect.fail(new RateLimited({ message: "Slow down", retryAfterSeconds: 2.5 })), 429, "3"],
  [Effect.fail(new Unavailable({ message: "Full" })), 503, "1"]
])(
  "a refusal for now says when to come back, on both bindings (%#)",
  async ([refusal, status, retryAfter]) => {
    const url = await hosts["its own server"](gatewayLayer(demo, {}, () => ({ unary: () => refusal })))
    for (const reply of [await call(url, { body: sendBody("hi") }), await call(`${url}tasks`)]) {
      expect(reply).toMatchObject({ status, headers: { "retry-after": retryAfter } })
    }
  }
)

test("a defect's text goes to the log and not to the client", async () => {
  const logged = []
  const logger = Logger.layer([Logger.make(({ message }) => logged.push(String(message)))])
  const engine = gatewayLayer(demo, {}, () => ({ unary: () => Effect.die(new Error("secret")) }))
  const url = await hosts["its own server"](Layer.merge(engine, logger))
  expect((await call(url, { body: sendBody("hi") })).body.error).toMatchObject({
    code: -32603,
    message: "Internal error"
  })
  expect(logged.join()).toContain("secret")
})
