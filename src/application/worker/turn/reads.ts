/** What a turn reads from the store: its own log and its caller's other tasks. An outage stalls the read, as it stalls appends. */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { TaskFold } from "../../../domain/task/fold.ts"
import { toTask } from "../../../domain/task/view.ts"
import type { ListPosition, StoreError } from "../../../ports/store/task-store.ts"
import type { Ledger } from "../../ledger/ledger.ts"
import { pagesAfter } from "../../ledger/read.ts"
import { copyOf } from "../../ledger/values.ts"

const patiently = <A>(read: Effect.Effect<A, StoreError>): Effect.Effect<A> =>
  Effect.orDie(
    Effect.retry(read, { while: (error) => error.kind !== "rejected", schedule: Schedule.spaced(200) })
  )

/** The log up to `version`. */
export const eventsOf = (ledger: Ledger, taskId: string, version: number) =>
  Effect.map(patiently(Stream.runCollect(pagesAfter(ledger.store, taskId, 0))), (commits) =>
    commits.flatMap(({ events }) => events).slice(0, version)
  )

/** An agent gets copies, since what the node has read may be shared. */
const taskOf = ({ view }: TaskFold) => copyOf(toTask(view))

export const tasksById = (ledger: Ledger, { scope }: TaskFold, taskIds: ReadonlyArray<string>) =>
  taskIds.length === 0
    ? Effect.succeed([])
    : patiently(
        Effect.flatMap(ledger.store.versions(taskIds), (found) =>
          ledger.readAllIn(
            scope,
            [...new Set(taskIds)].filter((id) => found.has(id)),
            taskOf
          )
        )
      )

export const earlierTasks = Effect.fnUntraced(function* (ledger: Ledger, own: TaskFold, limit: number) {
  const { scope, view } = own
  const ifEarlier = (fold: TaskFold) =>
    fold.createdAt <= own.createdAt && fold.view.id !== view.id ? fold : undefined
  const earlier: Array<TaskFold> = []
  let after: ListPosition | undefined
  do {
    const { entries } = yield* patiently(
      ledger.store.list({ scope, contextId: view.contextId, after, limit: limit + 1 })
    )
    earlier.push(
      ...(yield* patiently(
        ledger.readAllIn(
          scope,
          entries.map(({ id }) => id),
          ifEarlier
        )
      ))
    )
    after = entries[limit]
  } while (after && earlier.length < limit)
  return earlier
    .slice(0, limit)
    .reverse()
    .sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt))
    .map(taskOf)
})
