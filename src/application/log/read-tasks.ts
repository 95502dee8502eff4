/** Reading many tasks without holding them all: each group is cut down to what is wanted before the next is loaded. */
import * as Effect from "effect/Effect"
import type { TaskFold } from "../../domain/log/fold.ts"
import type { TaskStore } from "../../ports/task-store.ts"
import { restore } from "./read.ts"

const bytesPerGroup = 4 * 2 ** 20

/** What `pick` makes of each task, in the order asked for. A damaged task is logged and left out, so that it hides no other. */
export const readTasks = Effect.fnUntraced(function* <A>(
  store: TaskStore["Service"],
  taskIds: ReadonlyArray<string>,
  pick: (fold: TaskFold) => A | undefined
) {
  const picked: Array<A> = []
  for (let start = 0, size = 4; start < taskIds.length;) {
    const group = taskIds.slice(start, (start += size))
    const stored = yield* store.load(group)
    let largest = 1
    for (const taskId of group) {
      const found = stored.get(taskId)
      const restored =
        found &&
        (yield* Effect.catchIf(
          restore(store, taskId, found),
          ({ kind }) => kind === "rejected",
          ({ message }) => Effect.as(Effect.logError(message), undefined)
        ))
      if (restored === undefined) continue
      largest = Math.max(largest, restored.head.logBytes)
      const one = pick(restored.head.fold)
      if (one !== undefined) picked.push(one)
    }
    size = Math.min(48, Math.ceil(bytesPerGroup / largest))
  }
  return picked
})
