/** A node's way to its tasks' logs: reading them, appending to them and hearing when they grow. */
import { randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Scope from "effect/Scope"
import { sameScope, type TaskScope } from "../../domain/caller.ts"
import { type A2AError, taskNotFound } from "../../domain/protocol/errors.ts"
import { isTask, type TaskFold } from "../../domain/task/fold.ts"
import { type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import type { OpenTask } from "./open-task.ts"
import { OpenTasks } from "./open-tasks.ts"
import type { Submission, Verdict } from "./proposal.ts"
import { weightOfHead } from "./read.ts"
import { makeTaskReader, reserveReply, type TaskVisitor } from "./task-reader.ts"
import { watchOtherNodes } from "./watcher.ts"
import { makeWriter } from "./writer.ts"
import type { Settings } from "../settings.ts"
import { forCaller } from "../operations/caller-errors.ts"

/** Another scope's task looks like a missing one. */
export const isVisibleIn = (scope: TaskScope, fold: TaskFold) => isTask(fold) && sameScope(fold.scope, scope)

export const makeLedger = Effect.fnUntraced(function* (settings: Settings) {
  const store = yield* TaskStore
  /** New at each start, so that a restarted node never takes itself for the holder of an old claim. */
  const nodeId = randomBytes(8).toString("hex")
  const tasks = new OpenTasks(store)
  const writer = yield* makeWriter(tasks, nodeId, settings.limits)
  const reader = makeTaskReader(store)
  const workWaiting = Latch.makeUnsafe(true)
  yield* watchOtherNodes(tasks, writer.isWriting, () => workWaiting.openUnsafe())
  let closed = false

  const hold = (taskId: string): Effect.Effect<OpenTask, never, Scope.Scope> =>
    Effect.acquireRelease(
      Effect.sync(() => tasks.hold(taskId)),
      (task) => Effect.sync(() => tasks.release(task))
    )

  const open = (taskId: string): Effect.Effect<OpenTask, StoreError, Scope.Scope> =>
    Effect.tap(hold(taskId), (task) =>
      Effect.andThen(tasks.refresh(task), () => reserveReply(weightOfHead(task.head)))
    )

  const openIn = (scope: TaskScope, taskId: string): Effect.Effect<OpenTask, A2AError, Scope.Scope> =>
    Effect.filterOrFail(forCaller(open(taskId)), (task) => isVisibleIn(scope, task.fold), taskNotFound)

  return {
    nodeId,
    store,
    tasks,
    /** Opens when some task may be waiting for a worker. */
    workWaiting,
    hold,
    /** The task with all that has been committed so far; at version 0 if there is none. */
    open,
    openIn,

    /** Queues a command. It is decided in order with the task's others. */
    enqueue: writer.submit,
    /** The same, waiting for the verdict. `settle` is called even if the wait is interrupted. */
    submit: (
      task: OpenTask,
      { command, settle }: Pick<Submission, "command"> & Partial<Pick<Submission, "settle">>
    ) =>
      Effect.callback<Verdict>((resume) =>
        writer.submit(task, {
          command,
          settle: (verdict) => {
            settle?.(verdict)
            resume(Effect.succeed(verdict))
          }
        })
      ),
    /** Waits until nothing is queued. */
    flushed: writer.idle,

    readIn: (scope: TaskScope, taskId: string): Effect.Effect<TaskFold, A2AError> =>
      Effect.suspend(() =>
        tasks.find(taskId)?.isShed === false
          ? Effect.scoped(Effect.map(openIn(scope, taskId), (task) => task.fold))
          : Effect.flatMap(forCaller(reader.one(taskId)), (fold) =>
              fold && isVisibleIn(scope, fold) ? Effect.succeed(fold) : Effect.fail(taskNotFound())
            )
      ),

    /** Visits those of the tasks that are the scope's, in order. The store has just said that they exist. */
    readEachIn: <E = never>(scope: TaskScope, taskIds: ReadonlyArray<string>, visitor: TaskVisitor<E>) =>
      reader.each(taskIds, {
        ...visitor,
        visit: (fold, weight) => !isVisibleIn(scope, fold) || visitor.visit(fold, weight)
      }),

    /** What `pick` makes of each of those tasks. */
    readAllIn: <A>(
      scope: TaskScope,
      taskIds: ReadonlyArray<string>,
      pick: (fold: TaskFold) => A | undefined
    ) =>
      Effect.suspend(() => {
        const picked: Array<A> = []
        const visit = (fold: TaskFold) => {
          const one = isVisibleIn(scope, fold) ? pick(fold) : undefined
          if (one !== undefined) picked.push(one)
          return true
        }
        return Effect.as(reader.each(taskIds, { visit }), picked)
      }),

    /** True once the node has stopped: whoever waits on a task here should go to another node. */
    isClosed: () => closed,
    close: () => {
      closed = true
      for (const task of tasks.all()) task.signal()
    }
  }
})

export type Ledger = Effect.Success<ReturnType<typeof makeLedger>>
