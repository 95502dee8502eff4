import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import { afterAppend, hostOf, type Webhook } from "../../domain/push/webhook.ts"
import { hasComeDue, makeDueHint, type PushStore, type WebhookChange } from "../../ports/store/push-store.ts"
import type { MemoryTask, Tables } from "./tables.ts"

/** Kept by the task's own object, so that a task that is removed takes its webhooks along. */
const stored = new WeakMap<MemoryTask, ReadonlyArray<Webhook>>()

const webhooksOf = (task: MemoryTask | undefined) => (task && stored.get(task)) ?? []

/** Whether the task still owes a notification to a webhook that has not given up. */
export const owesNotifications = (task: MemoryTask) => webhooksOf(task).some(({ dueAt }) => dueAt !== null)

const latestFirst = Order.flip(
  Order.mapInput(
    Order.Tuple([Order.Number, Order.String, Order.String]),
    ({ gaveUpAt, taskId, id }: Webhook) => [Number(gaveUpAt), taskId, id] as const
  )
)

export const makePushStore = (tables: Tables, clock: Clock.Clock): PushStore["Service"] => {
  /** The tasks with a webhook whose `dueAt` is set. */
  const owing = new Set<MemoryTask>()
  const dueHint = makeDueHint()

  const apply = (memoryTask: MemoryTask, change: WebhookChange) => {
    const { id, contextId, generation } = memoryTask.row
    const task = { id, contextId, generation, now: clock.currentTimeMillisUnsafe() }
    const webhooks = change(webhooksOf(memoryTask), task)
    stored.set(memoryTask, webhooks)
    if (owesNotifications(memoryTask)) owing.add(memoryTask)
    else owing.delete(memoryTask)
    if (hasComeDue({ task, webhooks })) dueHint.signal()
    return { task, webhooks }
  }

  tables.followers.push(({ row, push }) => {
    const task = tables.tasks.get(row.id)
    if (task && (push || stored.has(task)))
      apply(task, (webhooks, locked) => afterAppend(webhooks, push, locked))
  })

  const owed = () => {
    for (const task of owing) if (tables.tasks.get(task.row.id) !== task) owing.delete(task)
    return [...owing].flatMap((task) =>
      webhooksOf(task).flatMap((webhook) =>
        webhook.dueAt === null ? [] : [{ webhook, dueAt: webhook.dueAt, row: task.row }]
      )
    )
  }

  return {
    webhooksOf: (taskId) => Effect.sync(() => webhooksOf(tables.tasks.get(taskId))),
    change: (taskIds, change) =>
      Effect.sync(() =>
        taskIds.flatMap((id) => tables.tasks.get(id) ?? []).map((task) => apply(task, change))
      ),
    due: ({ agents, exceptHosts, exceptOwners, limit }) =>
      Effect.sync(() => {
        const now = clock.currentTimeMillisUnsafe()
        return owed()
          .filter(
            ({ dueAt, row: { scope } }) =>
              dueAt <= now && agents.includes(scope.agent) && !exceptOwners.includes(scope.owner)
          )
          .filter(({ webhook }) => exceptHosts.length === 0 || !exceptHosts.includes(hostOf(webhook.url)))
          .sort((a, b) => a.dueAt - b.dueAt)
          .slice(0, limit)
          .map(({ webhook: { taskId, id, url }, row }) => ({
            taskId,
            id,
            host: hostOf(url),
            owner: row.scope.owner
          }))
      }),
    nextDue: dueHint.next,
    givenUp: (limit, after) =>
      Effect.sync(() =>
        [...tables.tasks.values()]
          .flatMap(webhooksOf)
          .filter((webhook) => webhook.gaveUpAt !== null && (!after || latestFirst(webhook, after) > 0))
          .sort(latestFirst)
          .slice(0, limit)
      ),
    backlog: Effect.sync(() =>
      owed().reduce((sum, { webhook, row }) => sum + row.generation - webhook.cursor.generation, 0)
    )
  }
}
