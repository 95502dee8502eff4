import { once } from "node:events"
import { get } from "node:http"
import { expect, onTestFinished, test } from "vitest"
import { eventually, never, sendRequest, startWebhook } from "../../application/push/support.ts"
import { command, serve, spawnNode, sqliteStore } from "../../support/process.ts"
import { events, message, post, result } from "../../support/rpc.ts"

const metricsUrlOf = async (server) => (await server.printed(/Metrics are at (\S+)\n/))[1]

const scrape = async (url) =>
  Object.fromEntries(
    [...(await (await fetch(url)).text()).matchAll(/^(a2a_.+) (\S+)$/gm)].map(([, series, value]) => [
      series,
      Number(value)
    ])
  )

test("an API node and a worker each serve their metrics, on a port that callers do not have", async () => {
  const hook = await startWebhook(never)
  const args = ["--demo", "--store", sqliteStore(), "--metrics-port", "0", "--allow-private-webhooks"]
  const api = await serve([...args, "--role", "api"])
  const url = await metricsUrlOf(api)
  await events(
    await post(api.url, "SendStreamingMessage", sendRequest("sleep 600000", { url: hook.url }))
  ).next()
  await eventually(async () =>
    expect(await scrape(url)).toMatchObject({
      a2a_waiting_turns: 1,
      a2a_running_turns: 0,
      a2a_subscribers: 1,
      a2a_push_backlog: 1,
      a2a_commit_batch_size_sum: 1,
      a2a_commit_duration_seconds_count: 1,
      'a2a_request_duration_seconds_count{operation="SendStreamingMessage",binding="jsonrpc",outcome="ok"}': 1
    })
  )

  const workerUrl = await metricsUrlOf(await serve([...args, "--role", "worker"]))
  await eventually(async () =>
    expect(await scrape(workerUrl)).toMatchObject({ a2a_waiting_turns: 0, a2a_running_turns: 1 })
  )

  expect((await fetch(new URL("/metrics", api.url))).status).toBe(404)
  const [rebound] = await once(get(url, { headers: { host: "rebound.test" } }), "response")
  expect(rebound.resume().statusCode).toBe(403)
})

test("JSON logs and exported spans share their ids, and hold nothing of the message", async () => {
  const collector = await startWebhook()
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" }
  const server = await serve(["--demo", "--store", "memory", "--log-format", "json"], { env })
  const { task } = await result(server.url, "SendMessage", {
    message: message("", { parts: [{ text: "throw" }, { text: "hush" }] })
  })
  expect(await server.stop("SIGTERM")).toBe(0)

  const { spans } = collector.accepted.find(({ path }) => path.endsWith("traces")).body.resourceSpans[0]
    .scopeSpans[0]
  expect(spans.map(({ name }) => name).sort()).toEqual(["SendMessage", "turn Demo"])
  expect(spans[0].traceId).toBe(spans[1].traceId)
  const lines = server.output.stderr.split("\n").filter((line) => line.startsWith("{"))
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { level: "ERROR", annotations: { taskId: task.id, traceId: spans[0].traceId } }
  ])
  expect(server.output.stderr + collector.accepted.map(({ bytes }) => bytes).join()).not.toContain("hush")
})

test("serve loads no telemetry unless it is asked for", async () => {
  const listModules = `data:text/javascript,import { registerHooks } from "node:module"
    ;registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) })`
  const server = spawnNode([
    "--import",
    listModules,
    ...command,
    "serve",
    "--demo",
    "--store",
    "memory",
    "--port",
    "0"
  ])
  onTestFinished(() => server.stop())
  await server.printed(/is listening/)
  expect(server.output.stdout).toMatch(/effect\/dist\/Stream\.js/)
  expect(server.output.stdout).not.toMatch(/adapters\/telemetry|observability/)
})
