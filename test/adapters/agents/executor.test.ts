import * as Sdk from "@a2a-js/sdk"
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore, ServerCallContext } from "@a2a-js/sdk/server"
import { Effect } from "effect"
import { describe, expect, it, vi } from "vitest"
import { fromExecutor } from "../../../src/executor.ts"
import { failureClassOf, textOf, userMessage } from "../../../src/index.ts"
import { runAgent } from "../../../src/testing.ts"
import { listen, startEngine } from "../../support/engine.ts"

const card = Sdk.AgentCard.fromJSON({
  name: "Official",
  description: "Written for the SDK",
  version: "2.0.0",
  capabilities: { streaming: true },
  skills: [{ id: "s", name: "S", description: "A skill", tags: ["t"] }]
})

/** An executor whose body publishes through short helpers. */
const executorOf = (body, cancelTask = async () => {}) => ({
  cancelTask,
  execute: async (context, bus) => {
    const ids = { taskId: context.taskId, contextId: context.contextId }
    const said = (text) => ({
      messageId: crypto.randomUUID(),
      role: "ROLE_AGENT",
      parts: [{ text }],
      contextId: ids.contextId
    })
    const statusOf = (state, text) => ({ state: `TASK_STATE_${state}`, message: text && said(text) })
    await body({
      context,
      bus,
      text: context.userMessage.parts[0].content.value,
      task: (state, more) =>
        bus.publish(
          AgentEvent.task(Sdk.Task.fromJSON({ ...ids, id: ids.taskId, status: statusOf(state), ...more }))
        ),
      status: (state, text) =>
        bus.publish(
          AgentEvent.statusUpdate(
            Sdk.TaskStatusUpdateEvent.fromJSON({ ...ids, status: statusOf(state, text) })
          )
        ),
      chunk: (text, append) =>
        bus.publish(
          AgentEvent.artifactUpdate(
            Sdk.TaskArtifactUpdateEvent.fromJSON({
              ...ids,
              append,
              artifact: { artifactId: "a", name: "A", parts: [{ text }] }
            })
          )
        ),
      message: (text) => bus.publish(AgentEvent.message(Sdk.Message.fromJSON(said(text))))
    })
  }
})

const outcomeOf = ({ task, message }) =>
  message
    ? { reply: textOf(message) }
    : {
        state: task.status.state,
        said: task.status.message?.parts,
        artifacts: task.artifacts,
        metadata: task.metadata
      }

const onTheSdk = async (executor, messages) => {
  const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor)
  let result
  for (const text of messages) {
    const request = Sdk.SendMessageRequest.fromJSON({ message: userMessage(text, { taskId: result?.id }) })
    result = await handler.sendMessage(request, new ServerCallContext())
  }
  return result.messageId ? { message: Sdk.Message.toJSON(result) } : { task: Sdk.Task.toJSON(result) }
}

const here = (executor, messages = ["go"]) =>
  Effect.runPromise(runAgent(fromExecutor(executor, card), { messages }))

describe("an executor ends as it does on the SDK's own server", () => {
  it.each([
    [
      "task first",
      ({ task, status, chunk }) => (
        task("SUBMITTED", { metadata: { k: 1 } }),
        status("WORKING", "On it"),
        chunk("a"),
        chunk("b", true),
        status("COMPLETED", "Done")
      ),
      ["go"]
    ],
    ["message only", ({ message, text }) => message(`re: ${text}`), ["go"]],
    [
      "one finished task",
      ({ task, bus }) => (
        task("COMPLETED", { artifacts: [{ artifactId: "x", parts: [{ data: { n: 1 } }] }] }),
        bus.finished()
      ),
      ["go"]
    ],
    ["rejecting", ({ task, status }) => (task("SUBMITTED"), status("REJECTED", "No")), ["go"]],
    ["failing", ({ task, status }) => (task("SUBMITTED"), status("FAILED", "Broke")), ["go"]],
    [
      "asking for credentials",
      ({ task, status }) => (task("SUBMITTED"), status("AUTH_REQUIRED", "Sign in")),
      ["go"]
    ],
    [
      "a follow-up that publishes the task as it found it",
      ({ context, bus, task, status, chunk, text }) => {
        if (context.task?.status.state !== Sdk.TaskState.TASK_STATE_INPUT_REQUIRED)
          return (task("SUBMITTED"), chunk("draft "), status("INPUT_REQUIRED", "Which?"))
        bus.publish(AgentEvent.task(context.task))
        chunk(
          `${context.task.status.message.parts[0].content.value} ${text} ${context.task.history.length}`,
          true
        )
        status("COMPLETED")
      },
      ["go", "this"]
    ]
  ])("%s", async (_, body, messages) => {
    const executor = executorOf(body)
    expect(outcomeOf(await here(executor, messages))).toEqual(outcomeOf(await onTheSdk(executor, messages)))
  })
})

it.each([
  ["throws", ({ task }) => (task("SUBMITTED"), JSON.parse("secret"))],
  ["publishes nothing", () => {}],
  [
    "publishes an artifact without parts",
    ({ task }) => task("WORKING", { artifacts: [{ artifactId: "secret" }] })
  ]
])("fails the task of an executor that %s, and keeps the cause from the caller", async (_, body) => {
  const { task } = await here(executorOf(body))
  expect([failureClassOf(task.status), textOf(task)]).toEqual(["internal", "The agent failed."])
})

it("lets an executor close an artifact with an update that has no parts", async () => {
  const closing = executorOf(({ context: { taskId, contextId }, bus, chunk }) => {
    chunk("whole")
    bus.publish(
      AgentEvent.artifactUpdate({
        taskId,
        contextId,
        artifact: { artifactId: "a", parts: [] },
        append: true,
        lastChunk: true
      })
    )
  })
  const { task } = await here(closing)
  expect([task.status.state, textOf(task)]).toEqual(["TASK_STATE_COMPLETED", "whole"])
})

it("calls cancelTask, and stores nothing that the executor publishes afterwards", async () => {
  const canceled = Promise.withResolvers()
  const late = vi.fn()
  const executor = executorOf(
    async ({ task, status }) => (task("WORKING"), await canceled.promise, late(status("COMPLETED"))),
    async (taskId) => canceled.resolve(taskId)
  )
  const { engine, run } = await startEngine(fromExecutor(executor, card))
  const { task } = await run(
    engine.send({ message: userMessage("go"), configuration: { returnImmediately: true } })
  )
  await run(engine.cancel({ id: task.id }))
  expect(await canceled.promise).toBe(task.id)
  await expect.poll(() => late).toHaveBeenCalled()
  expect((await run(engine.get({ id: task.id }))).status.state).toBe("TASK_STATE_CANCELED")
})

it("shows the executor its caller, and serves its card", async () => {
  const executor = executorOf(({ context: { context }, message }) =>
    message(`${context.user.userName} at ${context.tenant}`)
  )
  const { url, engine, run } = await listen(fromExecutor(executor, card))
  expect(
    textOf(
      await run(
        engine.send(
          { tenant: "acme", message: userMessage("go") },
          { caller: { subject: "ann", tenants: "all" } }
        )
      )
    )
  ).toBe("ann at acme")
  expect(await (await fetch(`${url}.well-known/agent-card.json`)).json()).toMatchObject({
    name: "Official",
    version: "2.0.0",
    skills: [{ id: "s" }]
  })
})
