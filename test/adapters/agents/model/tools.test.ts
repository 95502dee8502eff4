import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { failureClassOf, textOf, userMessage } from "../../../../src/index.ts"
import { apiKey, artifact, toolResults, traceOf } from "./provider.ts"
import { openShop } from "./shop.ts"

const done = { tokens: ["Done."] }

it("runs a reply's calls in order, and keeps a trace", async () => {
  const { send, called, requests } = await openShop([
    {
      tokens: ["Let me see."],
      calls: [
        ["price", { item: "tea" }],
        ["order", { item: "tea" }]
      ]
    },
    done
  ])
  const task = await send("Tea")
  expect(textOf(task)).toBe("Let me see.\n\nDone.")
  expect(called).toEqual(["price tea", "order tea"])
  expect(toolResults(requests[1])).toEqual(['{"price":"tea"}', '{"order":"tea"}'])
  expect(traceOf(task)).toEqual([
    { id: "call-1-0", tool: "price", arguments: { item: "tea" }, failed: false, result: { price: "tea" } },
    { id: "call-1-1", tool: "order", arguments: { item: "tea" }, failed: false, result: { order: "tea" } }
  ])
})

it("keeps no trace if told not to", async () => {
  const { send } = await openShop([{ calls: [["price", { item: "tea" }]] }, done], { trace: false })
  expect((await send("Tea")).artifacts.map(({ artifactId }) => artifactId)).toEqual(["answer"])
})

it("runs calls at once if told to", async () => {
  const calls = [
    ["order", { item: "forever" }],
    ["order", { item: "tea" }]
  ]
  const { engine, run, called } = await openShop([{ calls }], { concurrency: 2 })
  await run(
    Effect.asVoid(engine.send({ message: userMessage("Go"), configuration: { returnImmediately: true } }))
  )
  await expect.poll(() => called).toEqual(["order forever", "order tea"])
})

it.each([
  ["a tool's error", ["order", { item: "unicorn" }], /^{"_tag":"SoldOut","item":"unicorn"}$/],
  ["an error that a tool returns", ["reserve", { item: "unicorn" }], /^{"_tag":"SoldOut","item":"unicorn"}$/],
  ["a provider's error in a tool", ["order", { item: "oracle" }], /^The model is unavailable\.$/],
  ["arguments of the wrong type", ["order", { item: 7 }], /Invalid parameters.*Expected string/s],
  ["the same, of a tool that returns errors", ["reserve", {}], /Invalid parameters.*item/s],
  ["arguments that are not JSON", ["order", '{"item":'], /Invalid parameters/],
  ["an unknown tool", ["constructor", {}], /no tool named "constructor"/],
  ["a question with no words", ["ask_user", { question: "" }], /Expected/]
])("tells the model of %s", async (_, call, told) => {
  const { send, requests } = await openShop([{ calls: [call] }, done])
  const task = await send("Go")
  expect([task.status.state, textOf(task)]).toEqual(["TASK_STATE_COMPLETED", "Done."])
  expect(toolResults(requests[1])).toEqual([expect.stringMatching(told)])
  expect(traceOf(task)).toMatchObject([{ failed: true }])
})

it.each([
  ["bug", "internal", "The agent failed."],
  ["fatal", "policy-refusal", "Not in this shop."]
])("fails the task on a tool's %s", async (item, failureClass, message) => {
  const { send } = await openShop([{ calls: [["order", { item }]] }, done])
  const task = await send("Go")
  expect([failureClassOf(task.status), textOf(task)]).toEqual([failureClass, message])
  expect(JSON.stringify(task)).not.toContain(apiKey)
})

it("stops a model that never answers, without running its last calls", async () => {
  const { send, requests, called } = await openShop(() => ({ calls: [["order", { item: "tea" }]] }), {
    maxModelCalls: 3
  })
  const task = await send("Go")
  expect(failureClassOf(task.status)).toBe("budget-exhausted")
  expect([requests.length, called.length, artifact(task, "answer")]).toEqual([3, 2, undefined])
})
