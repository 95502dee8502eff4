import * as Effect from "effect/Effect"
import { Agent, Auth } from "../../../src/index.ts"
import { message } from "../../support/rpc.ts"

export const keys = [
  { key: "key-of-alice", subject: "alice", tenants: ["", "acme", "globex"] },
  { key: "key-of-bob", subject: "bob", tenants: ["", "acme"] },
  { key: "key-of-carol", subject: "carol" },
  { key: "key-of-dave", subject: "dave", tenants: ["acme"] }
]

export const auth = Auth.apiKeys(keys)

export const as = (subject) => ({ headers: { "x-api-key": `key-of-${subject}` } })

/** Answers with what its turn knows of the call. */
export const mirror = Agent.make({
  name: "Mirror",
  description: "Tells what it sees",
  run: Effect.fnUntraced(function* (turn) {
    const { caller, tenant, serviceParameters, context, trace } = turn
    const earlier = (yield* turn.earlierTasks()).map(({ id }) => id)
    const referenced = (yield* turn.referencedTasks).map(({ id }) => id)
    const seen = { caller, tenant, serviceParameters, context, trace, earlier, referenced }
    yield* turn.artifact("seen", { data: JSON.parse(JSON.stringify(seen)) })
  })
})

export const seenBy = ({ task }) => task.artifacts[0].parts[0].data

export const reasonOf = ({ error }) => error?.data[0].reason

/** Any webhook is stored, and none is looked up or called. */
export const unreachedWebhooks = { resolve: async () => [] }

/** A request for each operation that names a task. */
export const requestsAbout = (taskId) => {
  const send = { message: message("hello", { taskId }) }
  return {
    SendMessage: send,
    SendStreamingMessage: send,
    GetTask: { id: taskId },
    CancelTask: { id: taskId },
    SubscribeToTask: { id: taskId },
    CreateTaskPushNotificationConfig: { taskId, id: "hook", url: "https://hooks.test/other" },
    GetTaskPushNotificationConfig: { taskId, id: "hook" },
    ListTaskPushNotificationConfigs: { taskId },
    DeleteTaskPushNotificationConfig: { taskId, id: "hook" }
  }
}
