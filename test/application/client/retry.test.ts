import { expect, it } from "vitest"
import { classify, isRetryable, needsPerson } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { idempotency } from "../../../src/domain/protocol/extensions.ts"
import { listen } from "../../support/engine.ts"
import { clientOf, failureOf, mocked, task } from "./support.ts"

const keyOf = ({ body }) => body.params.message.metadata?.[idempotency.metadataKey]
const losesTwo = ({ index }, { raw, result }) =>
  index < 2 ? raw.destroy() : result({ task: task("COMPLETED") })

it("retries a read, but not for ever, and not one that was refused", async () => {
  const busy = await mocked((_, { json }) => json({}, 503))
  expect((await failureOf(busy.client.get({ id: "t" })))._tag).toBe("Unavailable")
  expect(busy.requests).toHaveLength(4)
  const refusing = await mocked((_, { error }) => error(-32001, "No"))
  await failureOf(refusing.client.get({ id: "t" }))
  expect(refusing.requests).toHaveLength(1)
})

it("waits for as long as Retry-After says, or hands a long wait to the caller", async () => {
  const times = []
  const { client } = await mocked(({ index }, { json, result }) => {
    times.push(performance.now())
    if (index === 1) result(task("WORKING"))
    else json({}, 429, { "retry-after": index === 0 ? "1" : "3600" })
  })
  await client.get({ id: "t" })
  expect(times[1] - times[0]).toBeGreaterThan(950)
  expect(await failureOf(client.get({ id: "t" }))).toMatchObject({
    _tag: "RateLimited",
    retryAfterSeconds: 3600
  })
})

it("neither keys nor repeats a send to an agent that does not declare idempotency", async () => {
  const { client, requests } = await mocked(losesTwo)
  expect((await failureOf(client.send("pay"))).reason).toBe("disconnected")
  expect(requests.map(keyOf)).toEqual([undefined])
})

it.each([
  ["the card declares", { card: { capabilities: { extensions: [{ uri: idempotency.uri }] } } }],
  ["the user asserts", { idempotent: true }]
])("repeats a send under one key where %s idempotency", async (_, options) => {
  const { client, requests } = await mocked(losesTwo, options)
  await client.send("pay")
  await client.send("pay")
  const [first, second, third, next] = requests.map(keyOf)
  expect(first).toMatch(idempotency.pattern)
  expect([second, third]).toEqual([first, first])
  expect(next).not.toBe(first)
})

it("ends a call at its time limit, or when it is aborted", async () => {
  const controller = new AbortController()
  const { client } = await mocked(
    ({ body }) => body.params.id === "abort" && controller.abort(new Error("stop"))
  )
  expect(await failureOf(client.get({ id: "t" }, { timeout: 20 }))).toMatchObject({ reason: "timeout" })
  await expect(client.get({ id: "abort" }, { signal: controller.signal })).rejects.toThrow("stop")
  await expect(client.send("never sent", { signal: controller.signal })).rejects.toThrow("stop")
})

it("tells what is worth retrying and what needs a person", async () => {
  const client = await clientOf((await listen(demo)).url)
  const verdicts = []
  for (const text of ["fail", "throw", "ask", "hello"]) {
    const { task } = await client.send(text)
    verdicts.push([classify(task), isRetryable(task), needsPerson(task)])
  }
  expect(verdicts).toEqual([
    ["transient", true, false],
    ["internal", false, false],
    [undefined, false, true],
    [undefined, false, false]
  ])
})
