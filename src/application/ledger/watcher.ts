/** Keeps open tasks in step with other nodes' commits: at once on a hint, and by one poll for them all. */
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Stream from "effect/Stream"
import { TaskStore } from "../../ports/store/task-store.ts"
import { Wakeups } from "../../ports/store/wakeups.ts"
import { supervise } from "../../support/supervise.ts"
import type { OpenTask } from "./open-task.ts"
import type { OpenTasks } from "./open-tasks.ts"

export const watchOtherNodes = Effect.fnUntraced(function* (
  tasks: OpenTasks,
  isWriting: (task: OpenTask) => boolean,
  onWaiting: () => void
) {
  const store = yield* TaskStore
  const wakeups = yield* Wakeups
  const fork = yield* FiberSet.makeRuntime()
  /** Tasks being read, with the latest version that each is known to have. */
  const targets = new Map<OpenTask, number>()

  // A failed read is left to the next poll.
  const read = (task: OpenTask, target: number): Effect.Effect<void> =>
    Effect.flatMap(
      Effect.ignoreCause(
        Effect.tapDefect(tasks.follow(task), (defect) => Effect.logError("A task could not be read", defect))
      ),
      () => {
        const latest = targets.get(task) ?? target
        if (latest > target && latest > task.fold.version) return read(task, latest)
        targets.delete(task)
        tasks.release(task)
        return Effect.void
      }
    )

  const catchUp = (taskId: string, version: number) => {
    const task = tasks.find(taskId)
    if (task === undefined || task.fold.version >= version) return
    const reading = targets.get(task)
    targets.set(task, Math.max(reading ?? 0, version))
    if (reading === undefined) fork(read(tasks.hold(taskId), version))
  }

  const poll = Effect.suspend(() => {
    // A task that is being written finds another node's commit by its conflict, and would find its own by a poll.
    const idle = tasks.all().filter((task) => !isWriting(task))
    if (idle.length === 0) return Effect.void
    const stored = idle.filter(({ fold }) => fold.version > 0)
    return Effect.map(store.versions(idle.map(({ id }) => id)), (versions) => {
      versions.forEach((version, id) => catchUp(id, version))
      for (const task of stored) if (!versions.has(task.id) && !isWriting(task)) tasks.endErased(task)
    })
  }).pipe(Effect.ignore)

  const followHints = Stream.runForEach(wakeups.hints, (hint) => {
    if (hint === "missed" || hint.waiting) onWaiting()
    return hint === "missed" ? poll : Effect.sync(() => catchUp(hint.taskId, hint.version))
  })

  yield* supervise("The poll for other nodes' commits", Effect.delay(poll, wakeups.pollMillis))
  yield* supervise("The reader of other nodes' hints", Effect.andThen(followHints, Effect.never))
})
