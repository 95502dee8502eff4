/** Interceptors, and a binding of the user's own. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, it } from "vitest"
import { Client, textOf } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { startEngine } from "../../support/engine.ts"
import { cardFor, collect, failureOf, mocked, printed, status, task } from "./support.ts"

it("lets interceptors change a call and see its outcome, the first outermost", async () => {
  const seen = []
  const named = (name) => ({
    before: async ({ request, serviceParameters }) => ({
      request: { ...request, id: `${request.id}-${name}` },
      serviceParameters: { "X-Path": `${serviceParameters["x-path"]}-${name}` }
    }),
    after: (_, { result, error }) => seen.push(`${name} ${result?.id ?? error._tag}`)
  })
  const { client, requests } = await mocked(
    ({ index }, { result, error }) => (index === 0 ? result(task("WORKING")) : error(-32001, "No")),
    { interceptors: [named("a"), named("b")], extensions: ["urn:one"] }
  )
  await client.get({ id: "t" }, { serviceParameters: { "X-Path": "call", "A2A-Extensions": "urn:two" } })
  await failureOf(client.get({ id: "t" }))
  expect(requests[0]).toMatchObject({
    headers: { "x-path": "call-a-b", "a2a-extensions": "urn:two, urn:one" },
    body: { params: { id: "t-a-b" } }
  })
  expect(seen).toEqual(["b t", "a t", "b TaskNotFound", "a TaskNotFound"])
})

it("lets an interceptor answer in the agent's place", async () => {
  const events = [{ task: task("WORKING") }, status("COMPLETED")]
  const before = ({ operation }) => ({ answer: operation === "GetTask" ? task("COMPLETED") : events })
  const { client, requests } = await mocked(() => {}, { interceptors: [{ before }] })
  expect(await client.get({ id: "t" })).toEqual(task("COMPLETED"))
  expect(await collect(client.stream("go"))).toEqual(events)
  expect(requests).toEqual([])
})

it("calls through a user's binding, and releases it with the scope", async () => {
  const { engine, run } = await startEngine(demo)
  let isOpen = false
  const transport = {
    unary: (_, request) => engine.send(request),
    stream: (_, request) => Stream.map(engine.stream(request), (response) => ({ response }))
  }
  const binding = {
    protocolBinding: "urn:direct",
    versions: ["1.0"],
    open: () =>
      Effect.acquireRelease(
        Effect.as(
          Effect.sync(() => (isOpen = true)),
          transport
        ),
        () => Effect.sync(() => (isOpen = false))
      )
  }
  const program = Effect.gen(function* () {
    const client = yield* Client.make(cardFor("direct:", { binding: "urn:direct" }), { bindings: [binding] })
    return [
      textOf(yield* client.send("hi")),
      printed(yield* Stream.runCollect(client.stream("chunks 2"))),
      isOpen
    ]
  })
  expect([await run(Effect.scoped(program)), isOpen]).toEqual([["hi", "chunk-0 chunk-1 ", true], false])
})

it("continues the trace of the span that it is called in", async () => {
  const { client, requests } = await mocked((_, { result }) => result(task("WORKING")))
  const traced = Effect.andThen(client.effect.get({ id: "t" }), Effect.currentSpan).pipe(
    Effect.withSpan("caller")
  )
  const { traceId, spanId } = await Effect.runPromise(traced)
  await client.get({ id: "t" })
  expect(requests.map(({ headers }) => headers.traceparent)).toEqual([
    `00-${traceId}-${spanId}-01`,
    undefined
  ])
})
