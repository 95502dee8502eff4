import * as Iterable from "effect/Iterable"
import * as Stream from "effect/Stream"
import type { TaskScope } from "../../domain/caller.ts"
import { isTerminal } from "../../domain/protocol/index.ts"
import type { Purged, Retention, Sweep, Whose } from "../../ports/store/retention.ts"
import { isConsumed } from "./consumers.ts"
import { owesNotifications } from "./push-store.ts"
import type { MemoryTask, Tables } from "./tables.ts"

const rowsPerBatch = 500

function* purge(
  tables: Tables,
  { tasksEndedBefore, keysCreatedBefore, agents, dryRun }: Sweep
): Generator<Purged> {
  const isSwept = ({ agent }: TaskScope) => agents?.includes(agent) ?? true
  const isOld = ({ row }: MemoryTask) => isTerminal(row.state) && row.statusAt < tasksEndedBefore
  const isDelivered = (task: MemoryTask) =>
    !tables.active.has(task) && isConsumed(tables, task) && !owesNotifications(task)

  for (const batch of Iterable.chunksOf(tables.tasks.values(), rowsPerBatch)) {
    const due = batch.filter((task) => isSwept(task.row.scope) && isOld(task))
    const free = due.filter(isDelivered)
    for (const task of dryRun ? [] : free) tables.remove(task)
    yield { tasks: free.length, held: due.length - free.length, keys: 0 }
  }
  for (const batch of Iterable.chunksOf(tables.keys, rowsPerBatch)) {
    const free = batch.filter(([, { scope, createdAt, taskId }]) => {
      const task = tables.tasks.get(taskId)
      const countsAsGone = !task || (dryRun && isOld(task) && isDelivered(task))
      return isSwept(scope) && createdAt < keysCreatedBefore && countsAsGone
    })
    for (const [id] of dryRun ? [] : free) tables.keys.delete(id)
    yield { tasks: 0, held: 0, keys: free.length }
  }
}

function* erase(tables: Tables, { owner, tenant }: Whose): Generator<Purged> {
  const isTheirs = (scope: TaskScope) =>
    (owner ?? scope.owner) === scope.owner && (tenant ?? scope.tenant) === scope.tenant
  for (const batch of Iterable.chunksOf(tables.tasks.values(), rowsPerBatch)) {
    const theirs = batch.filter(({ row }) => isTheirs(row.scope))
    for (const task of theirs) tables.remove(task)
    yield { tasks: theirs.length, held: 0, keys: 0 }
  }
  for (const batch of Iterable.chunksOf(tables.keys, rowsPerBatch)) {
    const theirs = batch.filter(([, { scope }]) => isTheirs(scope))
    for (const [id] of theirs) tables.keys.delete(id)
    yield { tasks: 0, held: 0, keys: theirs.length }
  }
}

export const makeRetention = (tables: Tables): Retention["Service"] => ({
  purge: (sweep) => Stream.suspend(() => Stream.fromIteratorSucceed(purge(tables, sweep), 1)),
  erase: (whose) => Stream.suspend(() => Stream.fromIteratorSucceed(erase(tables, whose), 1))
})
