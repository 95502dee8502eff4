import * as ConfigProvider from "effect/ConfigProvider"
import * as Layer from "effect/Layer"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Engine } from "../../../src/index.ts"
import * as Telemetry from "../../../src/telemetry.ts"
import { startWebhook as startCollector } from "../../application/push/support.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"

/** What a collector has been sent by the time that an engine has failed one task and stopped. */
const exported = async (variables = () => ({})) => {
  const collector = await startCollector()
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...variables(collector) }
  const runtime = runtimeOf(
    engineLayer(demo).pipe(
      Layer.provide(Telemetry.layerOtlp),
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

test.each([
  ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
  ["OTEL_EXPORTER_OTLP_ENDPOINT", "not a URL"],
  ["OTEL_TRACES_SAMPLER", "sometimes"]
])("a wrong %s is refused by name", async (name, value) => {
  await expect(exported(() => ({ [name]: value }))).rejects.toMatchObject({
    _tag: "OtlpConfigError",
    message: expect.stringContaining(name)
  })
})
