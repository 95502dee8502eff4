/** The official gRPC clients, unchanged, against this server. */
import * as Sdk from "@a2a-js/sdk"
import { ClientFactory } from "@a2a-js/sdk/client"
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc"
import { ClientFactory as ClientFactoryV03 } from "a2a-sdk-v03/client"
import { GrpcTransportFactory as GrpcTransportFactoryV03 } from "a2a-sdk-v03/client/grpc"
import { describe, expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Auth } from "../../../src/index.ts"
import { listen } from "../../support/engine.ts"
import { message } from "../../support/rpc.ts"

const agent = { ...demo, extendedCard: (card) => ({ ...card, name: "Extended" }) }

const serve = (served = agent) =>
  listen(
    served,
    { auth: Auth.custom(() => ({ subject: "ada", tenants: "all" })), push: { resolve: async () => [] } },
    { grpcPort: 0 }
  )

const url = "https://hooks.invalid/a2a"

describe("the 1.3 client", () => {
  const connect = async () =>
    new ClientFactory({ transports: [new GrpcTransportFactory()] }).createFromUrl((await serve()).url)
  const sending = (text, details) => Sdk.SendMessageRequest.fromJSON({ message: message(text, details) })

  test("sends every kind of part, gets the task and lists it", async () => {
    const client = await connect()
    const parts = [
      { text: "é漢" },
      { raw: "APr/", filename: "a.png" },
      { url },
      { data: [1, null, { a: "" }] }
    ]
    const task = await client.sendMessage(sending("", { parts }))
    expect(Sdk.Task.toJSON(task)).toMatchObject({
      status: { state: "TASK_STATE_COMPLETED" },
      artifacts: [{ parts }]
    })
    expect(await client.getTask(Sdk.GetTaskRequest.fromJSON({ id: task.id }))).toEqual(task)
    const page = await client.listTasks(Sdk.ListTasksRequest.fromJSON({ includeArtifacts: true }))
    expect(page).toMatchObject({ tasks: [task], totalSize: 1, nextPageToken: "" })
  })

  test("streams, subscribes and cancels", async () => {
    const client = await connect()
    const events = await Array.fromAsync(client.sendMessageStream(sending("ask")))
    expect(events.at(-1).payload.value.status.state).toBe(Sdk.TaskState.TASK_STATE_INPUT_REQUIRED)
    const named = { tenant: "", id: events[0].payload.value.id }
    const seen = []
    for await (const { payload } of client.resubscribeTask(named)) {
      if (seen.push([payload.$case, payload.value.status.state]) === 1) await client.cancelTask(named)
    }
    expect(seen).toEqual([
      ["task", Sdk.TaskState.TASK_STATE_INPUT_REQUIRED],
      ["statusUpdate", Sdk.TaskState.TASK_STATE_CANCELED]
    ])
  })

  test("keeps push configurations and gets the extended card", async () => {
    const client = await connect()
    const named = { tenant: "", taskId: (await client.sendMessage(sending("ask"))).id, id: "one" }
    const list = () => client.listTaskPushNotificationConfig({ ...named, pageSize: 0, pageToken: "" })
    await client.createTaskPushNotificationConfig(Sdk.TaskPushNotificationConfig.fromJSON({ ...named, url }))
    expect(await client.getTaskPushNotificationConfig(named)).toMatchObject({ ...named, url })
    expect((await list()).configs).toMatchObject([{ id: "one" }])
    await client.deleteTaskPushNotificationConfig(named)
    expect((await list()).configs).toEqual([])
    const card = await client.getAgentCard()
    expect(card.name).toBe("Extended")
    expect(card.supportedInterfaces.map(({ protocolBinding }) => protocolBinding)).toContain("GRPC")
  })

  test("tells apart errors that share a code", async () => {
    const client = await connect()
    const named = { tenant: "", id: (await client.sendMessage(sending("hello"))).id }
    await expect(client.getTask({ tenant: "", id: "missing" })).rejects.toHaveProperty(
      "name",
      "TaskNotFoundError"
    )
    await expect(client.cancelTask(named)).rejects.toHaveProperty("name", "TaskNotCancelableError")
    await expect(Array.fromAsync(client.resubscribeTask(named))).rejects.toHaveProperty(
      "name",
      "UnsupportedOperationError"
    )
  })
})

describe("the 0.3 client", () => {
  const connect = async (served) =>
    new ClientFactoryV03({ transports: [new GrpcTransportFactoryV03()] }).createFromUrl(
      (await serve(served)).url
    )
  const sending = (text, parts = [{ kind: "text", text }]) => ({
    message: { kind: "message", messageId: crypto.randomUUID(), role: "user", parts }
  })

  test("sends every kind of part, and gets the task", async () => {
    const client = await connect()
    const parts = [
      { kind: "text", text: "é漢" },
      { kind: "file", file: { bytes: "APr/", mimeType: "image/png" } },
      { kind: "data", data: { list: [1, true] } }
    ]
    const task = await client.sendMessage(sending("", parts))
    expect(task).toMatchObject({ status: { state: "completed" }, artifacts: [{ parts }] })
    expect(await client.getTask({ id: task.id })).toEqual(task)
  })

  test("streams, subscribes and cancels", async () => {
    const client = await connect()
    const events = await Array.fromAsync(client.sendMessageStream(sending("ask")))
    expect(events.at(-1)).toMatchObject({ status: { state: "input-required" }, final: true })
    const seen = []
    for await (const { kind, status } of client.resubscribeTask({ id: events[0].id })) {
      if (seen.push([kind, status.state]) === 1) await client.cancelTask({ id: events[0].id })
    }
    expect(seen).toEqual([
      ["task", "input-required"],
      ["status-update", "canceled"]
    ])
  })

  test("keeps push configurations and gets the extended card", async () => {
    const client = await connect()
    const { id } = await client.sendMessage(sending("ask"))
    const config = { taskId: id, pushNotificationConfig: { id: "one", url } }
    const named = { id, pushNotificationConfigId: "one" }
    expect(await client.setTaskPushNotificationConfig(config)).toMatchObject(config)
    expect(await client.getTaskPushNotificationConfig(named)).toMatchObject(config)
    expect(await client.listTaskPushNotificationConfig({ id })).toMatchObject([config])
    await client.deleteTaskPushNotificationConfig(named)
    expect(await client.listTaskPushNotificationConfig({ id })).toEqual([])
    expect(await client.getAgentCard()).toMatchObject({ name: "Extended", preferredTransport: "JSONRPC" })
  })

  test("knows each error by its code alone", async () => {
    const client = await connect({ ...agent, pushNotifications: false })
    const { id } = await client.sendMessage(sending("hello"))
    await expect(client.getTask({ id: "missing" })).rejects.toHaveProperty("name", "TaskNotFoundError")
    await expect(client.cancelTask({ id })).rejects.toHaveProperty("name", "TaskNotCancelableError")
    await expect(Array.fromAsync(client.resubscribeTask({ id }))).rejects.toHaveProperty(
      "name",
      "UnsupportedOperationError"
    )
    await expect(client.transport.listTaskPushNotificationConfig({ id })).rejects.toHaveProperty(
      "name",
      "PushNotificationNotSupportedError"
    )
  })
})
