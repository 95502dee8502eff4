/** Reading tasks that nothing on this node is using. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import { hasEnded, type TaskFold } from "../../domain/task/fold.ts"
import type { Head } from "../../domain/task/row.ts"
import type { StoredTask, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { restore } from "./read.ts"

class LoadTask extends Request.Class<{ readonly taskId: string }, StoredTask | undefined, StoreError> {}

const tasksPerGroup = 48
const bytesPerGroup = 4 * 2 ** 20
const keptTasks = 1024
const keptLogBytes = 16 * 1024

export const makeTaskReader = (store: TaskStore["Service"]) => {
  const together = RequestResolver.make<LoadTask>((entries) =>
    Effect.map(store.load([...new Set(entries.map(({ request }) => request.taskId))]), (stored) => {
      for (const entry of entries) entry.completeUnsafe(Exit.succeed(stored.get(entry.request.taskId)))
    })
  ).pipe(RequestResolver.batchN(tasksPerGroup))

  /** A task that has ended never changes, and lists and conversations ask for the same ones again and again. */
  const ended = new Map<string, Head>()

  const keep = (head: Head) => {
    if (!hasEnded(head.fold) || head.logBytes > keptLogBytes) return
    ended.set(head.fold.view.id, head)
    const [oldest] = ended.keys()
    if (oldest !== undefined && ended.size > keptTasks) ended.delete(oldest)
  }

  // A damaged task is logged and left out, so that it hides no other.
  const loadGroup = Effect.fnUntraced(function* (taskIds: ReadonlyArray<string>) {
    const heads = new Map<string, Head>()
    for (const [taskId, stored] of taskIds.length > 0 ? yield* store.load(taskIds) : []) {
      yield* restore(store, taskId, stored).pipe(
        Effect.map(({ head }) => heads.set(taskId, head)),
        Effect.catchIf(
          ({ kind }) => kind === "rejected",
          ({ message }) => Effect.logError(message)
        )
      )
    }
    return heads
  })

  return {
    /** Reads that come together share one query. */
    one: (taskId: string): Effect.Effect<TaskFold | undefined, StoreError> =>
      Effect.flatMap(Effect.request(new LoadTask({ taskId }), together), (stored) =>
        stored ? Effect.map(restore(store, taskId, stored), ({ head }) => head.fold) : Effect.undefined
      ),

    /**
     * What `pick` makes of each task, in order. The store must just have said that they exist, as memory does not
     * hear of a purge. Each group is cut down to what is picked before the next is loaded.
     */
    existing: Effect.fnUntraced(function* <A>(
      taskIds: ReadonlyArray<string>,
      pick: (fold: TaskFold) => A | undefined
    ) {
      const picked: Array<A> = []
      for (let start = 0, size = 4; start < taskIds.length;) {
        const group = taskIds.slice(start, (start += size))
        const known = group.map((taskId) => ended.get(taskId))
        const loaded = yield* loadGroup(group.filter((_, index) => known[index] === undefined))
        const heads = group.flatMap((taskId, index) => known[index] ?? loaded.get(taskId) ?? [])
        loaded.forEach(keep)
        picked.push(...heads.map(({ fold }) => pick(fold)).filter((one) => one !== undefined))
        size = Math.min(
          tasksPerGroup,
          Math.ceil(bytesPerGroup / Math.max(1, ...heads.map(({ logBytes }) => logBytes)))
        )
      }
      return picked
    })
  }
}
