import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as OtlpTracer from "effect/observability/OtlpTracer"
import * as Tracer from "effect/Tracer"
import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Engine } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import * as Telemetry from "../../../src/telemetry.ts"
import { eventually, sendRequest, startWebhook } from "../../application/push/support.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"
import { sqliteStore } from "../../support/process.ts"

const traceId = "0af7651916cd43dd8448eb211c80319c"
const caller = { traceparent: `00-${traceId}-b7ad6b7169203331-01`, tracestate: "vendor=1" }

/** An engine in an app that has a tracer of its own, unless `traced` is false. */
const startApp = async ({ agent = demo, traced = true, ...options } = {}) => {
  const [spans, logs] = [[], []]
  const app = Layer.merge(
    traced
      ? Layer.succeed(Tracer.Tracer, OtlpTracer.makeWith({ onEnd: (span) => spans.push(span) }))
      : Layer.empty,
    Logger.layer([Logger.map(Logger.formatStructured, (entry) => logs.push(entry))])
  )
  const runtime = runtimeOf(
    engineLayer(agent, { push: { allowPrivate: true }, ...options }).pipe(
      Layer.provide(Telemetry.layer),
      Layer.provideMerge(app)
    )
  )
  const ended = (name) =>
    eventually(() => spans.find((span) => span.name === name) ?? expect.unreachable(`No span ${name}`))
  return { spans, logs, ended, engine: await runtime.runPromise(Engine), run: runtime.runPromise }
}

const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

test("operation, turn and steps nest in the caller's trace, which goes on to the webhook", async () => {
  const hook = await startWebhook()
  const { engine, run, spans, ended } = await startApp()
  const { task } = await run(
    engine.send(sendRequest("steps 2 0", { url: hook.url }), { serviceParameters: caller })
  )
  const [operation, turn] = [await ended("SendMessage"), await ended("turn Demo")]
  await hook.completed()

  expect(new Set(spans.map((span) => [span.name, span.traceId, span.parentSpanId]))).toEqual(
    new Set([
      ["SendMessage", traceId, "b7ad6b7169203331"],
      ["turn Demo", traceId, operation.spanId],
      ["step step-0", traceId, turn.spanId],
      ["step step-1", traceId, turn.spanId]
    ])
  )
  expect(attributesOf(operation)).toMatchObject({
    "a2a.binding": "in-process",
    "a2a.protocol.version": "1.0"
  })
  expect(attributesOf(turn)).toMatchObject({ "a2a.task.id": task.id, "a2a.turn.attempt": 1 })
  for (const { headers } of hook.accepted) {
    expect(headers).toMatchObject({
      traceparent: `00-${traceId}-${operation.spanId}-01`,
      tracestate: "vendor=1"
    })
  }
})

test("with no traceparent, a turn on another node is still the operation's child, and chunks make no spans", async () => {
  const url = sqliteStore()
  const api = await startApp({ store: storeFromUrl(url), role: "api" })
  const worker = await startApp({ store: storeFromUrl(url) })
  await api.run(api.engine.send("chunks 50"))
  const operation = await api.ended("SendMessage")
  expect(operation.parentSpanId).toBeUndefined()
  expect(await worker.ended("turn Demo")).toMatchObject({
    traceId: operation.traceId,
    parentSpanId: operation.spanId
  })
  expect(worker.spans.flatMap((span) => (span.traceId === operation.traceId ? span.name : []))).toEqual([
    "step answer",
    "turn Demo"
  ])
})

test("a call from inside the app's span is its child, and the agent's own spans are the turn's", async () => {
  const { engine, run, ended } = await startApp({
    agent: { ...demo, run: () => Effect.withSpan(Effect.void, "think") }
  })
  await run(Effect.withSpan(engine.send("hello"), "checkout"))
  expect((await ended("SendMessage")).parentSpanId).toBe((await ended("checkout")).spanId)
  expect((await ended("think")).parentSpanId).toBe((await ended("turn Demo")).spanId)
})

test("an unsampled trace exports nothing, and a malformed one is dropped", async () => {
  const { engine, run, spans, ended } = await startApp()
  await run(
    engine.send("hello", { serviceParameters: { traceparent: caller.traceparent.replace(/01$/, "00") } })
  )
  await run(engine.send("hello", { serviceParameters: { traceparent: `00-${traceId}-nonsense-01` } }))
  await ended("turn Demo")
  expect((await ended("SendMessage")).parentSpanId).toBeUndefined()
  expect(spans.map((span) => span.traceId)).not.toContain(traceId)
})

test("a failed span tells the kind of error and not its text, while the log has task and trace ids", async () => {
  const { engine, run, spans, logs, ended } = await startApp()
  const { task } = await run(engine.send("throw"))
  await run(Effect.flip(engine.get({ id: "missing" })))
  const turn = await ended("turn Demo")
  expect([turn.status.code, attributesOf(turn)["error.type"]]).toEqual([2, "defect"])
  expect(attributesOf(await ended("GetTask"))["error.type"]).toBe("TaskNotFound")
  expect(JSON.stringify(spans)).not.toContain("Thrown as asked")
  expect(logs).toMatchObject([
    {
      message: "The agent failed",
      annotations: { taskId: task.id, traceId: turn.traceId, spanId: turn.spanId }
    }
  ])
})

test("with no tracer, the caller's trace reaches logs and webhooks unchanged", async () => {
  const hook = await startWebhook()
  const { engine, run, logs } = await startApp({ traced: false })
  const { task } = await run(
    engine.send(sendRequest("throw", { url: hook.url }), { serviceParameters: caller })
  )
  await eventually(() => expect(hook.accepted[0].headers).toMatchObject(caller))
  expect(logs.map(({ annotations }) => annotations)).toEqual([{ taskId: task.id, traceId }])
})

test("each of a webhook's notifications carries the trace of its own turn", async () => {
  const hook = await startWebhook()
  const { engine, run } = await startApp({ traced: false })
  const later = { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01` }
  const { task } = await run(
    engine.send(sendRequest("ask", { url: hook.url }), { serviceParameters: caller })
  )
  await run(engine.send(sendRequest("hello", undefined, { taskId: task.id }), { serviceParameters: later }))
  await hook.completed()
  expect(hook.accepted.map(({ headers }) => headers.traceparent)).toEqual(
    [caller, caller, caller, later, later, later].map(({ traceparent }) => traceparent)
  )
})

test.each([
  ["fail", {}, "transient"],
  ["sleep 600000", { turnMillis: 20 }, "budget-exhausted"],
  ["wait go", {}, undefined]
])("the span of the turn %j says whether it failed its task", async (text, limits, errorType) => {
  const { engine, run, ended } = await startApp({ limits })
  await run(engine.send({ ...sendRequest(text), configuration: { returnImmediately: true } }))
  const turn = await ended("turn Demo")
  expect([attributesOf(turn)["error.type"], turn.status.code]).toEqual([errorType, errorType ? 2 : 0])
})
