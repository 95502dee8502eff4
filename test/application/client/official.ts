/** The official JavaScript servers, 1.3 and 0.3, with an agent that acts out the demo agent's script. */
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"
import * as Sdk from "@a2a-js/sdk"
import * as SdkServer from "@a2a-js/sdk/server"
import * as SdkExpress from "@a2a-js/sdk/server/express"
import * as SdkGrpc from "@a2a-js/sdk/server/grpc"
import * as grpc from "@grpc/grpc-js"
import * as OldServer from "a2a-sdk-v03/server"
import * as OldExpress from "a2a-sdk-v03/server/express"
import * as OldGrpc from "a2a-sdk-v03/server/grpc"
import express from "express"

/** `speak` writes a version's events. */
const executorOf = (speak) => {
  const running = new Map()
  return {
    execute: async ({ taskId, contextId, userMessage, task }, bus) => {
      const say = speak({ taskId, contextId }, bus)
      const run = { say, canceled: false }
      running.set(taskId, run)
      const text = say.textOf(userMessage)
      const [verb, count, millis = 0] = text.split(" ")
      if (verb === "reply") return say.reply("a bare reply")
      say.task(task, userMessage)
      say.status("working")
      if (verb === "ask") return say.status("input-required", "What should I do?")
      if (verb === "fail") return say.status("failed", "Failed as asked.")
      if (verb === "chunks") {
        for (let index = 0; index < Number(count) && !run.canceled; index++) {
          await sleep(Number(millis), undefined, { ref: false })
          say.artifact([say.text(`chunk-${index} `)], index > 0)
        }
      } else say.artifact(userMessage.parts, false)
      if (!run.canceled) say.status("completed")
    },
    cancelTask: async (taskId) => {
      const run = running.get(taskId)
      run.canceled = true
      run.say.status("canceled")
    }
  }
}

const speakCurrent = (ids, bus) => {
  const { AgentEvent } = SdkServer
  const said = (text) => ({ ...ids, messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] })
  return {
    text: (text) => Sdk.Part.fromJSON({ text }),
    textOf: ({ parts }) => parts[0].content.value,
    reply: (text) => bus.publish(AgentEvent.message(Sdk.Message.fromJSON({ ...said(text), taskId: "" }))),
    task: (known, message) => {
      const fresh = Sdk.Task.fromJSON({ id: ids.taskId, ...ids, status: { state: "TASK_STATE_SUBMITTED" } })
      bus.publish(AgentEvent.task(known ?? { ...fresh, history: [message] }))
    },
    status: (name, text) => {
      const state = `TASK_STATE_${name.toUpperCase().replace("-", "_")}`
      const status = { state, timestamp: new Date().toISOString(), message: text && said(text) }
      bus.publish(AgentEvent.statusUpdate(Sdk.TaskStatusUpdateEvent.fromJSON({ ...ids, status })))
    },
    artifact: (parts, append) => {
      const artifact = { ...Sdk.Artifact.fromJSON({ artifactId: "answer" }), parts }
      bus.publish(AgentEvent.artifactUpdate({ ...ids, artifact, append, lastChunk: false }))
    }
  }
}

const speakOld = (ids, bus) => {
  const text = (text) => ({ kind: "text", text })
  const said = (words) => ({
    kind: "message",
    ...ids,
    messageId: randomUUID(),
    role: "agent",
    parts: [text(words)]
  })
  return {
    text,
    textOf: ({ parts }) => parts[0].text,
    reply: (words) => bus.publish({ ...said(words), taskId: undefined }),
    task: (known, message) => {
      const fresh = { kind: "task", id: ids.taskId, contextId: ids.contextId, status: { state: "submitted" } }
      if (!known) bus.publish({ ...fresh, history: [message] })
    },
    status: (state, words) => {
      const status = { state, timestamp: new Date().toISOString(), message: words && said(words) }
      bus.publish({ kind: "status-update", ...ids, status, final: state !== "working" })
      if (state !== "working") bus.finished()
    },
    artifact: (parts, append) =>
      bus.publish({ kind: "artifact-update", ...ids, artifact: { artifactId: "answer", parts }, append })
  }
}

const description = {
  name: "Official",
  description: "Acts out a script",
  version: "1.0.0",
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: []
}

const silentSender = { send: async () => {} }

const start = async ({ handlers, rpc, handlerFor }) => {
  const app = express()
  const http = app.listen(0, "127.0.0.1")
  await once(http, "listening")
  const url = `http://127.0.0.1:${http.address().port}`
  const server = new grpc.Server()
  const port = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    grpc.ServerCredentials.createInsecure()
  )
  const requestHandler = handlerFor([
    ["JSONRPC", `${url}/rpc`],
    ["HTTP+JSON", `${url}/rest`],
    ["GRPC", `127.0.0.1:${port}`]
  ])
  const signedIn = async () => ({ isAuthenticated: true, userName: "ada" })
  const options = { requestHandler, userBuilder: signedIn }
  app.use("/.well-known/agent-card.json", handlers.agentCardHandler({ agentCardProvider: requestHandler }))
  app.use("/rpc", handlers.jsonRpcHandler(options))
  app.use("/rest", handlers.restHandler(options))
  server.addService(rpc.A2AService, rpc.grpcService(options))
  const stop = () => {
    server.forceShutdown()
    http.close().closeAllConnections()
  }
  return { url, stop }
}

/** It takes webhooks, and posts to them only if it `pushes`. */
export const startOfficial = ({ pushes = false } = {}) =>
  start({
    handlers: SdkExpress,
    rpc: SdkGrpc,
    handlerFor: (interfaces) => {
      const card = Sdk.AgentCard.fromJSON({
        ...description,
        capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
        supportedInterfaces: interfaces.map(([protocolBinding, url]) => ({
          protocolBinding,
          url,
          protocolVersion: "1.0"
        }))
      })
      return new SdkServer.DefaultRequestHandler(
        card,
        new SdkServer.InMemoryTaskStore(),
        executorOf(speakCurrent),
        undefined,
        new SdkServer.InMemoryPushNotificationStore(),
        pushes ? undefined : silentSender,
        { ...card, name: "Extended" }
      )
    }
  })

export const startOfficialV03 = ({ pushes = false } = {}) =>
  start({
    handlers: OldExpress,
    rpc: OldGrpc,
    handlerFor: (interfaces) => {
      const card = {
        ...description,
        protocolVersion: "0.3.0",
        url: interfaces[0][1],
        additionalInterfaces: interfaces.map(([transport, url]) => ({ transport, url })),
        capabilities: { streaming: true, pushNotifications: true },
        supportsAuthenticatedExtendedCard: true
      }
      return new OldServer.DefaultRequestHandler(
        card,
        new OldServer.InMemoryTaskStore(),
        executorOf(speakOld),
        undefined,
        new OldServer.InMemoryPushNotificationStore(),
        pushes ? undefined : silentSender,
        { ...card, name: "Extended" }
      )
    }
  })
