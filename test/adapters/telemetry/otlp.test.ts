import * as ConfigProvider from "effect/ConfigProvider"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Engine } from "../../../src/index.ts"
import * as Telemetry from "../../../src/telemetry.ts"
import { startWebhook as startCollector } from "../../application/push/support.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"

/** What a collector has been sent by the time that an engine has failed one task and stopped. */
const exported = async (variables = () => ({}), warnings = []) => {
  const collector = await startCollector()
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...variables(collector) }
  const runtime = runtimeOf(
    engineLayer(demo).pipe(
      Layer.provide(Telemetry.layerOtlp),
      Layer.provide(
        Logger.layer([
          Logger.make(({ logLevel, message }) => logLevel === "Warn" && warnings.push(String(message)))
        ])
      ),
      Layer.provide(ConfigProvider.layer(ConfigProvider.fromEnv({ env })))
    )
  )
  await runtime.runPromise(Engine.use((engine) => engine.send("throw")))
  await runtime.dispose()
  return Object.fromEntries(collector.accepted.map((request) => [request.path, request]))
}

test("an endpoint is enough for traces, metrics and logs, as protobuf", async () => {
  const requests = await exported()
  for (const [signal, text] of [
    ["traces", "SendMessage"],
    ["metrics", "a2a_commit_batch_size"],
    ["logs", "The agent failed"]
  ]) {
    const { headers, bytes } = requests[`/hook/v1/${signal}`]
    expect(headers["content-type"]).toBe("application/x-protobuf")
    expect(bytes.toString()).toContain(text)
    expect(bytes.toString()).toContain("a2a-ledger")
  }
})

test("protocol, headers, resource and each signal's own variables are obeyed", async () => {
  const requests = await exported(({ url }) => ({
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/spans`,
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=blue",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=researcher",
    OTEL_METRICS_EXPORTER: "none",
    OTEL_LOGS_EXPORTER: "none"
  }))
  expect(Object.keys(requests)).toEqual(["/hook/spans"])
  const { headers, body } = requests["/hook/spans"]
  expect(headers["x-team"]).toBe("blue")
  expect(body.resourceSpans[0].resource.attributes).toContainEqual({
    key: "service.name",
    value: { stringValue: "researcher" }
  })
})

test("OTEL_SDK_DISABLED turns export off", async () => {
  expect(await exported(() => ({ OTEL_SDK_DISABLED: "true" }))).toEqual({})
})

test("lists may have spaces, and choices be in any case", async () => {
  const warnings = []
  const variables = {
    OTEL_EXPORTER_OTLP_HEADERS: " a=b, c = d%20e ,authorization=Basic YQ==,",
    OTEL_EXPORTER_OTLP_PROTOCOL: "HTTP/JSON",
    OTEL_TRACES_SAMPLER: "Always_On",
    OTEL_METRICS_EXPORTER: "NONE",
    OTEL_SDK_DISABLED: "FALSE",
    OTEL_BSP_MAX_QUEUE_SIZE: ""
  }
  const requests = await exported(() => variables, warnings)
  expect([Object.keys(requests).toSorted(), warnings]).toEqual([["/hook/v1/logs", "/hook/v1/traces"], []])
  expect(requests["/hook/v1/traces"].headers).toMatchObject({
    a: "b",
    c: "d e",
    authorization: "Basic YQ==",
    "content-type": "application/json"
  })
})

test.each([
  ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
  ["OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"],
  ["OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret"],
  ["OTEL_EXPORTER_OTLP_TIMEOUT", "10s"],
  ["OTEL_SDK_DISABLED", "1"],
  ["OTEL_TRACES_EXPORTER", "console, otlp"],
  ["OTEL_TRACES_SAMPLER", "sometimes"]
])("%s=%s is ignored with a warning", async (name, value) => {
  const warnings = []
  expect(await exported(() => ({ [name]: value }), warnings)).toHaveProperty(["/hook/v1/traces"])
  expect(warnings).toEqual([expect.stringContaining(`${name}: ignoring`)])
  expect(warnings.join()).not.toContain("secret")
})

test("an endpoint that is no URL is refused by name", async () => {
  await expect(exported(() => ({ OTEL_EXPORTER_OTLP_ENDPOINT: "not a URL" }))).rejects.toMatchObject({
    _tag: "OtlpConfigError",
    message: expect.stringContaining("OTEL_EXPORTER_OTLP_ENDPOINT")
  })
})
