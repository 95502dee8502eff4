import * as Stream from "effect/Stream"
import { expect, it } from "vitest"
import { fromModel } from "../../../../src/ai.ts"
import { dataPart, filePart, textOf, userMessage } from "../../../../src/index.ts"
import { apiKey, artifact, converse, toolResults, traceOf, transcript } from "./provider.ts"
import { openShop } from "./shop.ts"

const plain = (options = {}) => fromModel({ name: "Chat", description: "Talks", ...options })
const ok = { tokens: ["OK"] }

it("streams each token as a chunk", async () => {
  const { engine, run, requests } = await converse(plain({ system: "Be brief.", askUser: false }), [
    { tokens: ["Hel", "lo", "!"] }
  ])
  const events = await run(Stream.runCollect(engine.stream({ message: userMessage("Hi") })))
  const chunks = events.flatMap((event) => event.artifactUpdate ?? [])
  expect(chunks.map((chunk) => [textOf(chunk.artifact), !!chunk.append, !!chunk.lastChunk])).toEqual([
    ["Hel", false, false],
    ["lo", true, false],
    ["!", true, false],
    ["", true, true]
  ])
  expect(events.at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED")
  expect(transcript(requests[0])).toEqual([
    ["system", "Be brief."],
    ["user", "Hi"]
  ])
  expect(requests[0].tools).toBeUndefined()
  expect(requests[0].authorization).toBe(`Bearer ${apiKey}`)
})

it("shows the model its context's earlier tasks, with their tool calls, and no other's", async () => {
  const { send, requests } = await openShop([
    { calls: [["order", { item: "tea" }]] },
    { tokens: ["Ord", "ered"] },
    ok,
    ok
  ])
  const { contextId } = await send("Tea, please")
  await send("Elsewhere")
  await send("Thanks", { contextId })
  expect(transcript(requests[2])).toEqual([["user", "Elsewhere"]])
  expect(transcript(requests[3])).toEqual([
    ["user", "Tea, please"],
    ["assistant", "order"],
    ["tool", '{"order":"tea"}'],
    ["assistant", "Ordered"],
    ["user", "Thanks"]
  ])
})

it("passes on data and files", async () => {
  const { send, requests } = await converse(plain(), [ok])
  await send([
    dataPart({ size: 3 }),
    filePart(Buffer.from("\uFEFFa,é"), { mediaType: "text/csv", filename: "t.csv" }),
    filePart(Buffer.from("png"), { mediaType: "image/png" }),
    filePart(new URL("https://example.com/a.png"), { mediaType: "image/png" }),
    filePart(new URL("https://example.com/a.zip"))
  ])
  expect(requests[0].messages[0].content.map((part) => part.text ?? part.image_url.url)).toEqual([
    '{"size":3}',
    "File t.csv:\na,é",
    "data:image/png;base64,cG5n",
    "https://example.com/a.png",
    "https://example.com/a.zip"
  ])
})

it("fails a file that the model cannot read, and goes on with the context without it", async () => {
  const { send, requests } = await converse(plain(), [ok])
  const { contextId, status } = await send(filePart(Buffer.from("PK\0"), { mediaType: "application/zip" }))
  expect(textOf(status.message)).toMatch(/a file that the model cannot read/)
  expect(textOf(await send("Never mind", { contextId }))).toBe("OK")
  expect(requests.map(transcript)).toEqual([[["user", "Never mind"]]])
})

it.each([500, 413])(
  "goes on with a context after the model has refused its image with %i",
  async (status) => {
    const script = (request) => (JSON.stringify(request).includes("image_url") ? { status } : ok)
    const { send } = await converse(plain({ retries: 0 }), script)
    const failed = await send(["Look", filePart(Buffer.from("png"), { mediaType: "image/png" })])
    expect([failed.status.state, textOf(await send("Never mind", { contextId: failed.contextId }))]).toEqual([
      "TASK_STATE_FAILED",
      "OK"
    ])
  }
)

it("reads any file of text as text, in its charset, and names one that is not UTF-8", async () => {
  const { send, requests } = await converse(plain(), [ok])
  const latin = Buffer.from("José", "latin1")
  await send([
    filePart(Buffer.from("select 1"), { mediaType: "application/sql" }),
    filePart(Buffer.from("let a"), { mediaType: "video/mp2t" }),
    filePart(latin, { mediaType: "text/plain; charset=iso-8859-1" })
  ])
  expect(requests[0].messages[0].content).toMatch(/^select 1\s*let a\s*José$/)
  expect(textOf(await send(filePart(latin, { mediaType: "text/csv", filename: "a.csv" })))).toContain(
    "a.csv is not UTF-8 text"
  )
})

it("remembers the calls of a task that the model then refused", async () => {
  const { send, requests } = await openShop([{ calls: [["order", { item: "tea" }]] }, { status: 400 }, ok])
  await send("Did it go?", { contextId: (await send("Tea, please")).contextId })
  expect(transcript(requests[2])).toEqual([
    ["user", "Tea, please"],
    ["assistant", "order"],
    ["tool", "(The call succeeded. Its result is left out.)"],
    ["user", "Did it go?"]
  ])
})

it.each([{}, { trace: false }, { onCrash: "fail" }, { questionTimeout: "1 day" }])(
  "gives a model its reasoning back with an approved call, and shows it to no caller, with %j",
  async (options) => {
    const { send, requests } = await openShop(
      [{ reasoning: "Pondering", calls: [["refund", { item: "car" }]] }, ok, ok],
      options
    )
    const { id: taskId, contextId } = await send("Refund the car")
    const done = await send("yes", { taskId })
    await send("Thanks", { contextId })
    const calls = requests.flatMap(({ messages }) => messages.filter(({ tool_calls }) => tool_calls))
    expect(calls).toMatchObject(
      Array(options.trace === false ? 1 : 2).fill({
        reasoning_content: "Pondering",
        tool_calls: [{ extra_content: { google: { thought_signature: "signed Pondering" } } }]
      })
    )
    expect([done.status.state, JSON.stringify(done).includes("Pondering")]).toEqual([
      "TASK_STATE_COMPLETED",
      false
    ])
  }
)

it("parks when the model asks, and remembers what it had done", async () => {
  const { send, requests, called } = await openShop([
    {
      tokens: ["Ordering."],
      calls: [
        ["ask_user", { question: "Where to?" }],
        ["order", { item: "tea" }]
      ]
    },
    { tokens: ["On its way."] }
  ])
  const asked = await send("Tea, please")
  expect([asked.status.state, textOf(asked.status.message)]).toEqual([
    "TASK_STATE_INPUT_REQUIRED",
    "Where to?"
  ])
  const done = await send("Oslo", { taskId: asked.id })
  expect(transcript(requests[1])).toEqual([
    ["user", "Tea, please"],
    ["assistant", "order"],
    ["tool", '{"order":"tea"}'],
    ["assistant", "Ordering.\n\nWhere to?"],
    ["user", "Oslo"]
  ])
  expect([done.status.state, textOf(artifact(done, "answer-2"))]).toEqual([
    "TASK_STATE_COMPLETED",
    "On its way."
  ])
  expect(called).toEqual(["order tea"])
})

it.each([
  ["Yes.", ["refund pin", "refund car"], '{"refund":"car"}'],
  ["yes, but only half", ["refund pin"], "The user did not allow this call."]
])("holds a call that needs approval until the answer %j", async (verdict, expected, told) => {
  const { send, requests, called } = await openShop([
    {
      calls: [
        ["refund", { item: "car" }],
        ["refund", { item: "pin" }]
      ]
    },
    ok
  ])
  const asked = await send("Refund both")
  expect(textOf(asked.status.message)).toBe('Allow refund {"item":"car"}? Answer yes or no.')
  expect(called).toEqual(["refund pin"])
  const done = await send(verdict, { taskId: asked.id })
  expect(called).toEqual(expected)
  expect(toolResults(requests[1]).at(-1)).toBe(told)
  expect(traceOf(done, "tool-trace-2")).toMatchObject([{ tool: "refund", arguments: { item: "car" } }])
})

it("aborts the provider's request when the task is canceled", async () => {
  const { engine, run, requests } = await converse(plain(), [{ tokens: ["Once"], end: "hang" }])
  const { task } = await run(
    engine.send({ message: userMessage("Hi"), configuration: { returnImmediately: true } })
  )
  await expect.poll(async () => textOf(await run(engine.get({ id: task.id })))).toBe("Once")
  await run(engine.cancel({ id: task.id }))
  await expect.poll(() => requests[0].aborted).toBe(true)
})
