import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { describe, expect, test } from "vitest"
import { listen } from "../../support/engine.ts"
import { message, result, rpc } from "../../support/rpc.ts"
import { as, auth, mirror, reasonOf, requestsAbout, seenBy } from "./support.ts"

const say = (details) => ({ message: message("hello", details) })

describe("tenants", () => {
  test("are used only where granted", async () => {
    const { url } = await listen(mirror, { auth })
    const reasons = (subject) =>
      Promise.all(
        ["", "acme", "globex"].map(async (tenant) =>
          reasonOf(await rpc(url, "ListTasks", { tenant }, as(subject)))
        )
      )
    expect(await reasons("bob")).toEqual([undefined, undefined, "PERMISSION_DENIED"])
    expect(await reasons("carol")).toEqual([undefined, "PERMISSION_DENIED", "PERMISSION_DENIED"])
  })

  test("may have an agent and a card of their own", async () => {
    const acme = { name: "Acme", description: "Acme's own", run: (turn) => turn.complete("from Acme") }
    const { url } = await listen(mirror, { auth, tenants: { acme } })
    const sendTo = (tenant) => result(url, "SendMessage", { ...say(), tenant }, as("alice"))
    expect((await sendTo("acme")).task.status.message.parts).toEqual([{ text: "from Acme" }])
    expect(seenBy(await sendTo("globex")).tenant).toBe("globex")
    const card = await (await fetch(`${url}acme/.well-known/agent-card.json`)).json()
    expect(card).toMatchObject({ name: "Acme", securitySchemes: { apiKey: {} } })
    expect(new Set(card.supportedInterfaces.map(({ tenant }) => tenant))).toEqual(new Set(["acme"]))
  })

  test("and owners each have their own contexts, references and idempotency keys", async () => {
    const { url } = await listen(mirror, { auth })
    const send = (subject, tenant, key, referenceTaskIds) =>
      result(
        url,
        "SendMessage",
        { ...say({ contextId: "shared", referenceTaskIds }), tenant },
        { headers: { ...as(subject).headers, "idempotency-key": key } }
      )
    const key = randomUUID()
    const { id } = (await send("alice", "acme", key)).task
    expect(seenBy(await send("alice", "acme", randomUUID(), [id]))).toMatchObject({
      earlier: [id],
      referenced: [id]
    })
    expect(seenBy(await send("bob", "acme", key, [id]))).toMatchObject({ earlier: [], referenced: [] })
    expect(seenBy(await send("alice", "globex", key, [id]))).toMatchObject({ earlier: [], referenced: [] })
  })
})

test("an anonymous caller gets a task by its id and lists none, while the app itself lists all", async () => {
  const { url, engine, run } = await listen(mirror)
  const { task } = await result(url, "SendMessage", say())
  expect(await result(url, "GetTask", { id: task.id })).toEqual(task)
  for (const filter of [{}, { contextId: task.contextId }]) {
    expect(reasonOf(await rpc(url, "ListTasks", filter))).toBe("PERMISSION_DENIED")
  }
  expect((await run(engine.list())).totalSize).toBe(1)
})

describe("capabilities", () => {
  test("that the card lacks are refused before any task is looked up", async () => {
    const { url } = await listen({ ...mirror, streaming: false })
    const requests = requestsAbout("missing")
    const withWebhook = {
      ...say(),
      configuration: { taskPushNotificationConfig: { url: "https://hooks.test/" } }
    }
    const codes = {}
    for (const [operation, params] of Object.entries({ ...requests, SendMessage: withWebhook })) {
      codes[operation] = (await rpc(url, operation, params)).error.code
    }
    expect(codes).toEqual({
      SendMessage: -32003,
      SendStreamingMessage: -32004,
      SubscribeToTask: -32004,
      GetTask: -32001,
      CancelTask: -32001,
      CreateTaskPushNotificationConfig: -32003,
      GetTaskPushNotificationConfig: -32003,
      ListTaskPushNotificationConfigs: -32003,
      DeleteTaskPushNotificationConfig: -32003
    })
  })
})

describe("the extended card", () => {
  const agent = {
    ...mirror,
    extendedCard: (card, { subject }) =>
      subject === "carol" ? undefined : { ...card, description: `For ${subject}` }
  }
  const ask = async ({ url }, options) => rpc(url, "GetExtendedAgentCard", {}, options)

  test("is made for the caller, who has to sign in", async () => {
    const server = await listen(agent, { auth })
    expect((await ask(server, as("bob"))).result).toMatchObject({
      description: "For bob",
      securitySchemes: {}
    })
    expect(reasonOf(await ask(server))).toBe("UNAUTHENTICATED")
    expect(await server.run(Effect.flip(server.engine.extendedCard()))).toMatchObject({
      _tag: "Unauthenticated"
    })
  })

  test("is unsupported where it is not declared, and not configured where it cannot be given", async () => {
    expect((await ask(await listen(mirror, { auth }), as("bob"))).error.code).toBe(-32004)
    expect((await ask(await listen(agent, { auth }), as("carol"))).error.code).toBe(-32007)
    expect((await ask(await listen(agent))).error.code).toBe(-32007)
  })
})
