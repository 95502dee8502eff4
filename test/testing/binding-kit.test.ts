import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, onTestFinished, test } from "vitest"
import echo, { ndjsonClient, ndjsonServer } from "../../examples/ndjson-binding.ts"
import { connect, fetchCard, textOf } from "../../src/client.ts"
import { serve as serveAgent } from "../../src/promise.ts"
import { checkBinding } from "../../src/testing.ts"
import { grpcBinding } from "../../src/transports/grpc/client.ts"
import { nodeSender } from "../../src/transports/http/client/node.ts"
import { jsonRpcBinding } from "../../src/transports/jsonrpc/client.ts"
import { restBinding } from "../../src/transports/rest/client.ts"
import { webSocketBinding } from "../../src/transports/websocket/client.ts"
import { listen } from "../support/engine.ts"
import { root, serve } from "../support/process.ts"
import { message } from "../support/rpc.ts"

const checksThat = (outcome, { verdicts }) =>
  verdicts.filter((one) => one.outcome === outcome).map(({ check }) => check)

test.concurrent.each([
  ["JSON-RPC", jsonRpcBinding(nodeSender), {}],
  ["REST", restBinding(nodeSender), {}],
  ["gRPC", grpcBinding, { grpcPort: 0 }],
  ["WebSocket", webSocketBinding, {}],
  ["the example", ndjsonClient, { bindings: [ndjsonServer(0)] }]
])("%s passes the binding kit", async (_, client, options) => {
  const report = await Effect.runPromise(checkBinding(client, options))
  expect(report.passed, report.summary).toBe(true)
  expect(checksThat("skipped", report)).toEqual(
    client.versions.includes("0.3") ? ["list (0.3)", "tenant (0.3)"] : []
  )
})

/** The example's server, with its calls changed. */
const changed = (change, details = {}) => {
  const server = ndjsonServer(0)
  return { ...server, open: (host) => server.open({ ...host, call: change(host.call) }), ...details }
}

const without = (name) => (call) => (request) =>
  call({ ...request, serviceParameters: { ...request.serviceParameters, [name]: undefined } })

test.concurrent.each([
  ["drops a service parameter", without("idempotency-key"), ["idempotency (1.0)"]],
  [
    "gives no positions",
    (call) => (request) => Stream.map(call(request), ({ result }) => ({ result })),
    ["resumption (1.0)"]
  ],
  [
    "reads its text as Latin-1",
    (call) => (request) =>
      call({ ...request, decode: (body) => JSON.parse(Buffer.from(body).toString("latin1")) }),
    ["parts (1.0)", "large event (1.0)", "push (1.0)"]
  ],
  [
    "remembers the last credential",
    (call) => {
      let key
      return ({ serviceParameters, ...request }) => {
        key = serviceParameters["x-api-key"] ?? key
        return call({ ...request, serviceParameters: { ...serviceParameters, "x-api-key": key } })
      }
    },
    ["sign-in (1.0)"]
  ]
])("a binding that %s fails it", async (_, change, failed) => {
  const report = await Effect.runPromise(checkBinding(ndjsonClient, { bindings: [changed(change)] }))
  expect([report.passed, checksThat("failed", report)]).toEqual([false, failed])
})

test("a binding that is not served fails every check", async () => {
  const report = await Effect.runPromise(checkBinding(ndjsonClient))
  expect(checksThat("failed", report)).toHaveLength(report.verdicts.length)
})

const urlOf = async (server) =>
  (await fetchCard(server)).supportedInterfaces.find(
    ({ protocolBinding }) => protocolBinding === ndjsonClient.protocolBinding
  ).url

test("a served module's binding is on its card, and the client calls it", async () => {
  const example = join(root, "examples/ndjson-binding.ts")
  const { url } = await serve([example, "--store", "memory"], { env: { NDJSON_PORT: "0" } })
  const card = await fetchCard(url)
  const supportedInterfaces = [
    { url: await urlOf(url), protocolBinding: ndjsonClient.protocolBinding, protocolVersion: "1.0" }
  ]
  const client = await connect({ ...card, supportedInterfaces }, { bindings: [ndjsonClient] })
  onTestFinished(() => client.close())
  expect(textOf(await client.send("hello"))).toBe("hello")
})

test("a binding's calls carry its name, and meet the rules for strangers and pages", async () => {
  const seen = []
  const interceptors = [{ every: (request, call, next) => (seen.push(call.binding), next(request, call)) }]
  const server = await serveAgent(echo, {
    store: "memory",
    port: 0,
    bindings: [ndjsonServer(0)],
    interceptors
  })
  onTestFinished(server.close)
  const url = await urlOf(server.url)
  const reasonOf = async (operation, body, headers = {}) =>
    (await (await fetch(url + operation, { method: "POST", body, headers })).json()).error?.details[0].reason
  const send = JSON.stringify({ message: message("hi") })
  expect(await reasonOf("SendMessage", send)).toBeUndefined()
  expect(seen).toEqual(["ndjson"])
  expect(await reasonOf("ListTasks", "")).toBe("PERMISSION_DENIED")
  expect(await reasonOf("SendMessage", send, { origin: "https://page.test" })).toBe("PERMISSION_DENIED")
  expect(await reasonOf("SendMessage", send, { "a2a-version": "0.3" })).toBe("VERSION_NOT_SUPPORTED")
  expect(await reasonOf("constructor", send)).toBe("METHOD_NOT_FOUND")
  expect(await reasonOf("SendMessage", "{")).toBe("JSON_PARSE")
})

test.each([
  [{ name: "in-process" }, 'There is a binding named "in-process" already'],
  [{ open: () => Effect.fail(new Error("no port")) }, 'The binding "ndjson" cannot start: no port']
])("a server does not start with the binding %o", async (details, why) => {
  await expect(listen(echo, {}, { bindings: [{ ...ndjsonServer(0), ...details }] })).rejects.toThrow(why)
})
