import * as Sdk from "@a2a-js/sdk"
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client"
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc"
import { describe, expect, it } from "vitest"
import { foldFrames } from "../../../src/index.ts"
import { answerOf, pieces } from "../../support/rpc.ts"
import { asAnn, release, say, serveAll } from "./support.ts"

const { url, all } = await serveAll()
const options = { serviceParameters: asAnn }
const stored = (id) => all[0].call("GetTask", { id })
const request = (...said) => Sdk.SendMessageRequest.fromJSON(say(...said))
const collect = (stream) => Array.fromAsync(stream, (event) => Sdk.StreamResponse.toJSON(event))

const factories = [new JsonRpcTransportFactory(), new RestTransportFactory(), new GrpcTransportFactory()]

describe.each(factories)("the official 1.0 client, over $protocolName", async (factory) => {
  const client = await new ClientFactory({ transports: [factory] }).createFromUrl(url)
  const send = async (...said) => Sdk.Task.toJSON(await client.sendMessage(request(...said), options))

  it("sends every kind of part, and gets the task as it is stored", async () => {
    const parts = [
      { text: "é漢" },
      { raw: "AP/+", filename: "a.bin" },
      { url: "https://files.test/a" },
      { data: [1, {}] }
    ]
    const task = await send("", { parts })
    expect(task.artifacts[0].parts).toEqual(parts)
    expect(task).toEqual(await stored(task.id))
    expect(Sdk.Task.toJSON(await client.getTask({ id: task.id, tenant: "" }, options))).toEqual(task)
  })

  it("takes a bare reply", async () => {
    expect(Sdk.Message.toJSON(await client.sendMessage(request("reply"), options)).parts).toEqual([
      { text: "Hello" }
    ])
  })

  it("streams to a question, and then its answer", async () => {
    const asked = foldFrames(await collect(client.sendMessageStream(request("ask"), options)))
    expect(asked.status.state).toBe("TASK_STATE_INPUT_REQUIRED")
    const answer = request("chunks 5", { taskId: asked.id })
    const task = foldFrames(await collect(client.sendMessageStream(answer, options)))
    expect(answerOf(task)).toBe(pieces("chunk", 5))
    expect(task).toEqual(await stored(task.id))
  })

  it("subscribes to a running task, and cancels another", async () => {
    const start = async () => (await send("hold", {}, { returnImmediately: true })).id
    const [id, doomed] = [await start(), await start()]
    const subscription = client.resubscribeTask({ id, tenant: "" }, options)
    const snapshot = Sdk.StreamResponse.toJSON((await subscription.next()).value)
    release(id)
    expect(answerOf(foldFrames([snapshot, ...(await collect(subscription))]))).toBe("before after")
    const canceled = await client.cancelTask({ id: doomed, tenant: "" }, options)
    expect(canceled.status.state).toBe(Sdk.TaskState.TASK_STATE_CANCELED)
  })

  it("lists tasks", async () => {
    const { id, contextId } = await send("hi")
    const page = await client.listTasks(Sdk.ListTasksRequest.fromJSON({ contextId }), options)
    expect(page).toMatchObject({ tasks: [{ id }], totalSize: 1, nextPageToken: "" })
  })

  it("keeps push configurations", async () => {
    const key = { tenant: "", taskId: (await send("ask")).id, id: "c" }
    const config = Sdk.TaskPushNotificationConfig.fromJSON({ ...key, url: "https://hooks.test/a" })
    const list = () =>
      client.listTaskPushNotificationConfig(Sdk.ListTaskPushNotificationConfigsRequest.fromJSON(key), options)
    expect(await client.createTaskPushNotificationConfig(config, options)).toEqual(config)
    expect(await client.getTaskPushNotificationConfig(key, options)).toEqual(config)
    expect((await list()).configs).toEqual([config])
    await client.deleteTaskPushNotificationConfig(key, options)
    expect((await list()).configs).toEqual([])
  })

  it("gets the extended card", async () => {
    expect((await client.getAgentCard(options)).description).toBe("For ann")
  })

  it("raises its own error classes", async () => {
    const ended = { id: (await send("hi")).id, tenant: "" }
    const nameOf = (pending) => pending.catch(({ name }) => name)
    expect(await nameOf(client.getTask({ id: "missing", tenant: "" }, options))).toBe("TaskNotFoundError")
    expect(await nameOf(client.cancelTask(ended, options))).toBe("TaskNotCancelableError")
    expect(await nameOf(collect(client.resubscribeTask(ended, options)))).toBe("UnsupportedOperationError")
  })
})
