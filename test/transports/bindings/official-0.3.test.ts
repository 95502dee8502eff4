import { randomUUID } from "node:crypto"
import * as Sdk from "a2a-sdk-v03/client"
import { GrpcTransportFactory } from "a2a-sdk-v03/client/grpc"
import { describe, expect, it } from "vitest"
import { answerOf, pieces } from "../../support/rpc.ts"
import { asAnn, release, serveAll } from "./support.ts"

const { url, all } = await serveAll()
const options = { serviceParameters: asAnn }
const say = (text, details, configuration) => ({
  message: {
    kind: "message",
    messageId: randomUUID(),
    role: "user",
    parts: [{ kind: "text", text }],
    ...details
  },
  configuration
})
const textOf = (events) =>
  events
    .flatMap(({ artifact, artifacts }) => (artifact ?? artifacts?.[0])?.parts.map(({ text }) => text) ?? [])
    .join("")

const factories = [
  new Sdk.JsonRpcTransportFactory(),
  new Sdk.RestTransportFactory(),
  new GrpcTransportFactory()
]

describe.each(factories)("the official 0.3 client, over $protocolName", async (factory) => {
  const client = await new Sdk.ClientFactory({ transports: [factory] }).createFromUrl(url)
  const send = (...said) => client.sendMessage(say(...said), options)
  const stream = (...said) => Array.fromAsync(client.sendMessageStream(say(...said), options))

  it("sends every kind of part, and gets the task again", async () => {
    const parts = [
      { kind: "text", text: "é漢" },
      { kind: "file", file: { bytes: "AP/+", mimeType: "application/octet-stream" } },
      { kind: "file", file: { uri: "https://files.test/a", mimeType: "image/png" } },
      { kind: "data", data: { a: [1, true] } }
    ]
    const task = await send("", { parts })
    expect(task).toMatchObject({
      kind: "task",
      status: { state: "completed" },
      history: [{ role: "user", parts }]
    })
    expect(task.artifacts[0].parts).toEqual(parts)
    expect(await client.getTask({ id: task.id }, options)).toEqual(task)
  })

  it("reads data that is no object, which a 1.0 caller sent", async () => {
    const { id } = await all[0].send("", { parts: [{ data: [1, 2] }, { data: 7 }] })
    const { artifacts } = await client.getTask({ id }, options)
    expect(artifacts[0].parts.map(({ data }) => data)).toEqual([{ value: [1, 2] }, { value: 7 }])
  })

  it("takes a bare reply", async () => {
    expect(await send("reply")).toMatchObject({ kind: "message", role: "agent", parts: [{ text: "Hello" }] })
  })

  it("streams, with final on the last update alone", async () => {
    const events = await stream("chunks 5")
    expect(textOf(events)).toBe(pieces("chunk", 5))
    expect(events[0].kind).toBe("task")
    expect(events.filter(({ final }) => final)).toEqual([events.at(-1)])
  })

  it("begins a task that a 1.0 caller finishes, and finishes one that it began", async () => {
    const question = (await stream("ask")).at(-1)
    expect(question).toMatchObject({ final: true, status: { state: "input-required" } })
    expect(answerOf(await all[0].send("new", { taskId: question.taskId }))).toBe("new")
    expect(textOf([await send("old", { taskId: (await all[0].send("ask")).id })])).toBe("old")
  })

  it("resubscribes to a running task, and cancels another", async () => {
    const start = async () => (await send("hold", {}, { blocking: false })).id
    const [id, doomed] = [await start(), await start()]
    const subscription = client.resubscribeTask({ id }, options)
    const snapshot = (await subscription.next()).value
    release(id)
    expect(textOf([snapshot, ...(await Array.fromAsync(subscription))])).toBe("before after")
    expect((await client.cancelTask({ id: doomed }, options)).status.state).toBe("canceled")
  })

  it("keeps push configurations", async () => {
    const { id } = await send("ask")
    const config = { taskId: id, pushNotificationConfig: { id: "c", url: "https://hooks.test/a" } }
    const key = { id, pushNotificationConfigId: "c" }
    expect(await client.setTaskPushNotificationConfig(config, options)).toEqual(config)
    expect(await client.getTaskPushNotificationConfig(key, options)).toEqual(config)
    expect(await client.listTaskPushNotificationConfig({ id }, options)).toEqual([config])
    await client.deleteTaskPushNotificationConfig(key, options)
    expect(await client.listTaskPushNotificationConfig({ id }, options)).toEqual([])
  })

  it("gets the extended card", async () => {
    const card = await client.getAgentCard(options)
    expect(card).toMatchObject({
      description: "For ann",
      protocolVersion: "0.3.0",
      preferredTransport: "JSONRPC"
    })
    expect(Object.values(card.securitySchemes)).toMatchObject([{ type: "apiKey", in: "header" }])
  })

  it("raises its own error classes", async () => {
    const { id } = await send("hi")
    await expect(client.getTask({ id: "missing" }, options)).rejects.toBeInstanceOf(Sdk.TaskNotFoundError)
    await expect(client.cancelTask({ id }, options)).rejects.toBeInstanceOf(Sdk.TaskNotCancelableError)
    // Over JSON-RPC it wraps a stream's error.
    const refusal = await client
      .resubscribeTask({ id }, options)
      .next()
      .catch((error) => error.cause ?? error)
    expect(refusal).toBeInstanceOf(Sdk.UnsupportedOperationError)
  })
})
