/** That a binding carries every operation and value whole. */
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { textOf } from "../../domain/protocol/content.ts"
import { failureClassOf } from "../../domain/protocol/extensions.ts"
import type { Part, Task } from "../../domain/protocol/index.ts"
import {
  asAnn,
  asBob,
  type BindingCheck,
  extension,
  folded,
  next,
  outcomeOf,
  remaining,
  same,
  say
} from "./fixture.ts"

const everyKindOfPart: ReadonlyArray<Part> = [
  { text: "é漢🙂\r\n\r\ndata: x", metadata: { lang: "mixed" } },
  { text: "" },
  { raw: "AP/+", filename: "a b.bin", mediaType: "application/octet-stream" },
  { url: "https://files.test/a.png", mediaType: "image/png" },
  { data: { nested: [1, null, { kind: "text" }] } },
  ...[{}, [1, 2], 7, "s", false, null].map((data) => ({ data }))
]

const partsOf = (task: Task | undefined) => task?.artifacts?.[0]?.parts
const historyOf = (task: Task) => task.history?.map((message) => textOf(message))

export const taskChecks: ReadonlyArray<BindingCheck> = [
  {
    name: "parts",
    promise: "every kind of part goes there and back unchanged",
    run: async ({ send, call }) => {
      const task = await send("", { parts: everyKindOfPart, contextId: "a/b c", metadata: { n: 1.5 } })
      same([task.status.state, task.contextId], ["TASK_STATE_COMPLETED", "a/b c"])
      same(partsOf(task), everyKindOfPart)
      same(task.history?.[0]?.metadata, { n: 1.5 })
      same(await call("GetTask", { id: task.id }), task)
    }
  },
  {
    name: "request",
    promise: "the agent is told the caller, the extensions, the metadata and the accepted modes",
    run: async ({ call }) => {
      const request = { ...say("whoami", {}, { acceptedOutputModes: ["text/csv"] }), metadata: { a: 1 } }
      const { task } = await call("SendMessage", request, {
        ...asAnn,
        "a2a-extensions": `urn:unknown, ${extension}`
      })
      same(partsOf(task)?.[0]?.data, {
        subject: "ann",
        tenant: "",
        extensions: [extension],
        metadata: { a: 1 },
        acceptedOutputModes: ["text/csv"]
      })
    }
  },
  {
    name: "reply",
    promise: "a bare reply makes no task, sent or streamed",
    run: async ({ call, stream }) => {
      const streamed = await stream("SendStreamingMessage", say("reply"))
      const replies = [await call("SendMessage", say("reply")), ...streamed.map(({ response }) => response)]
      same(
        replies.map(({ message }) => message?.parts),
        [[{ text: "Hello" }], [{ text: "Hello" }]]
      )
    }
  },
  {
    name: "stream",
    promise: "a stream folds into the stored task, with each status message once",
    run: async ({ call, stream }) => {
      const task = folded(await stream("SendStreamingMessage", say("talk")))
      same(task, await call("GetTask", { id: task.id }))
      same([historyOf(task), task.metadata], [["talk", "One", "Two"], { step: 1 }])
      same(task.artifacts, [
        { artifactId: "notes", parts: [{ text: "A" }, { text: "B" }], metadata: { a: 1, b: 2 } },
        { artifactId: "answer", parts: [{ text: "C" }] }
      ])
    }
  },
  {
    name: "large event",
    promise: "an event of 400 KB arrives intact, wherever it is split",
    run: async ({ stream }) => {
      const text = "漢🙂".repeat(60_000)
      const task = folded(await stream("SendStreamingMessage", say(text)))
      assert.ok(partsOf(task)?.[0]?.text === text, "the text was changed")
    }
  },
  {
    name: "failure",
    promise: "a task that fails says its class, and nothing of what was thrown",
    run: async ({ send, stream }) => {
      const endings = [
        ["fail", "TASK_STATE_FAILED", "transient"],
        ["throw", "TASK_STATE_FAILED", "internal"],
        ["reject", "TASK_STATE_REJECTED", "policy-refusal"]
      ] as const
      for (const [text, ...ending] of endings) {
        for (const task of [await send(text), folded(await stream("SendStreamingMessage", say(text)))]) {
          same([task.status.state, failureClassOf(task.status)], ending)
          assert.doesNotMatch(JSON.stringify(task), /Thrown as asked/)
        }
      }
    }
  },
  {
    name: "cancel",
    promise: "a running task is canceled, twice, in view of its subscriber",
    run: async ({ send, call, open }) => {
      const { id } = await send("hold", {}, { returnImmediately: true })
      const subscription = open("SubscribeToTask", { id })
      const first = await next(subscription)
      const canceled = await call("CancelTask", { id })
      same(canceled.status.state, "TASK_STATE_CANCELED")
      same(await call("CancelTask", { id }), canceled)
      same(folded([first, ...(await remaining(subscription))]), canceled)
    }
  },
  {
    name: "question",
    promise: "a stream ends at a question, and the answer keeps history and artifacts",
    run: async ({ send, call, stream }) => {
      const asked = folded(await stream("SendStreamingMessage", say("ask")))
      same(asked.status.state, "TASK_STATE_INPUT_REQUIRED")
      const task = await send("yes", { taskId: asked.id })
      same(historyOf(task), ["ask", "Go on?", "yes"])
      same(
        task.artifacts?.map((artifact) => textOf(artifact)),
        ["D", "yes"]
      )
      same(historyOf(await call("GetTask", { id: task.id, historyLength: 2 })), ["Go on?", "yes"])
    }
  },
  {
    name: "resumption",
    promise:
      "a task outlives its dropped stream, which goes on from its position with nothing lost or repeated",
    run: async ({ call, open, release }) => {
      const dropped = open("SendStreamingMessage", say("hold"))
      const seen = [await next(dropped)]
      while (!folded(seen).artifacts) seen.push(await next(dropped))
      await dropped.return?.()
      const { id } = folded(seen)
      const position = seen.at(-1)?.position
      assert.ok(position, "a stream's items have no position")
      release()
      while ((await call("GetTask", { id })).status.state !== "TASK_STATE_COMPLETED");
      const resumed = await remaining(
        open("SubscribeToTask", { id }, { ...asAnn, "last-event-id": position })
      )
      same(resumed[0]?.response.task, folded(seen))
      same(
        resumed.map((item) => Number(item.position) - Number(position)),
        [0, 1, 2]
      )
      same(folded(resumed), await call("GetTask", { id }))
    }
  },
  {
    name: "idempotency",
    promise: "a send that is repeated with its key runs once",
    run: async ({ call }) => {
      const [request, keyed] = [say("once"), { ...asAnn, "idempotency-key": randomUUID() }]
      same(await call("SendMessage", request, keyed), await call("SendMessage", request, keyed))
    }
  },
  {
    name: "list",
    promise: "tasks are listed in pages, and by state",
    needsV1: true,
    run: async ({ send, call }) => {
      const made = [await send("a"), await send("ask"), await send("c")]
      const first = await call("ListTasks", { pageSize: 2 })
      const second = await call("ListTasks", { pageSize: 2, pageToken: first.nextPageToken })
      same([first.totalSize, first.tasks.length, second.nextPageToken], [3, 2, ""])
      same([...first.tasks, ...second.tasks].map(({ id }) => id).sort(), made.map(({ id }) => id).sort())
      const asking = await call("ListTasks", { status: "TASK_STATE_INPUT_REQUIRED", includeArtifacts: true })
      same(asking.tasks, [made[1]])
    }
  },
  {
    name: "tenant",
    promise: "a task belongs to its tenant",
    needsV1: true,
    run: async ({ call }) => {
      const { task } = await call("SendMessage", { ...say("hello"), tenant: "acme" })
      const id = task?.id ?? ""
      same(await call("GetTask", { id, tenant: "acme" }), task)
      same(await outcomeOf(call("GetTask", { id })), "TaskNotFound")
      same(await outcomeOf(call("ListTasks", { tenant: "other" })), "Forbidden")
    }
  },
  {
    name: "push",
    promise: "a push configuration is created, read, listed and deleted",
    run: async ({ send, call }) => {
      const { id: taskId } = await send("ask")
      const key = { taskId, id: "hook: é/1" }
      const created = await call("CreateTaskPushNotificationConfig", {
        ...key,
        url: "https://hooks.test/a?b=c"
      })
      same([created.id, created.url], [key.id, "https://hooks.test/a?b=c"])
      same(await call("GetTaskPushNotificationConfig", key), created)
      same((await call("ListTaskPushNotificationConfigs", { taskId })).configs, [created])
      same(await call("DeleteTaskPushNotificationConfig", key), {})
      same(await outcomeOf(call("GetTaskPushNotificationConfig", key)), "TaskNotFound")
    }
  },
  {
    name: "extended card",
    promise: "the extended card is the caller's own",
    run: async ({ call }) => same((await call("GetExtendedAgentCard", {}, asBob)).description, "For bob")
  }
]
