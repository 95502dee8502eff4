import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { TaskRow } from "../../domain/task/row.ts"
import type { ConsumerStore, DueTask } from "../../ports/store/consumer-store.ts"
import { inOrder } from "./paging.ts"
import type { MemoryTask, Tables } from "./tables.ts"

/** For a purge: every consumer has handled all of the task. */
export const isConsumed = (tables: Tables, task: MemoryTask) =>
  [...tables.consumers.values()].every(({ finished }) => finished.has(task))

const dueOf = ({ id, scope, contextId }: TaskRow, handled: number): DueTask => ({
  taskId: id,
  scope,
  contextId,
  handled
})

export const makeConsumerStore = (tables: Tables, clock: Clock.Clock): ConsumerStore["Service"] => {
  const { consumers } = tables
  const tasksAfter = inOrder(tables.tasks)

  return {
    hold: (name, holder, millis) =>
      Effect.sync(() => {
        const now = clock.currentTimeMillisUnsafe()
        const known = consumers.get(name)
        if (known && known.holder !== holder && known.heldUntil > now) return false
        consumers.set(name, {
          open: new Map(),
          finished: new WeakSet(),
          ...known,
          holder,
          heldUntil: now + millis
        })
        return true
      }),
    unseen: (name, after, limit) =>
      Effect.sync(() => {
        const consumer = consumers.get(name)
        const tasks = tasksAfter(after, limit)
        const due = tasks.filter((task) => !consumer?.open.has(task.row.id) && !consumer?.finished.has(task))
        return { due: due.map(({ row }) => dueOf(row, 0)), next: tasks[limit - 1]?.row.id }
      }),
    grown: (name, after, limit) =>
      Effect.sync(() => {
        const due = [...(consumers.get(name)?.open ?? [])]
          .flatMap(([taskId, handled]) => {
            const row = tables.tasks.get(taskId)?.row
            return row && taskId > after && row.version > handled ? [dueOf(row, handled)] : []
          })
          .sort((a, b) => (a.taskId < b.taskId ? -1 : 1))
        return { due: due.slice(0, limit), next: due[limit - 1]?.taskId }
      }),
    advance: (name, holder, cursors) =>
      Effect.sync(() => {
        const consumer = consumers.get(name)
        if (consumer?.holder !== holder) return false
        for (const { taskId, version, finished } of cursors) {
          const task = tables.tasks.get(taskId)
          consumer.open.delete(taskId)
          if (task && finished) consumer.finished.add(task)
          else if (task) consumer.open.set(taskId, version)
        }
        return true
      }),
    names: Effect.sync(() => [...consumers.keys()].sort()),
    remove: (name) => Effect.sync(() => void consumers.delete(name))
  }
}
