/** A task's past: its events, the task as it was, and what changed. These need only a `TaskStore`. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Task } from "../../domain/protocol/index.ts"
import { type LogEvent, openingIn } from "../../domain/task/events.ts"
import { evolve } from "../../domain/task/evolve.ts"
import { initial } from "../../domain/task/fold.ts"
import { isVisible } from "../../domain/task/traits.ts"
import { toTask } from "../../domain/task/view.ts"
import { type Commit, type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { readCommitBody } from "../ledger/codec.ts"
import { damagedLog, unreadable } from "../ledger/commit.ts"
import { commitsAfter } from "../ledger/read.ts"
import { type Difference, differences } from "./differences.ts"
import { AuditError, noSuchTask } from "./finding.ts"

/** One event of a task's log, with its place and time. */
export interface LogEntry {
  /** The task's version and generation after this event. */
  readonly version: number
  readonly generation: number
  /** When its commit was decided, by the writer's clock. */
  readonly at: string
  readonly event: LogEvent
}

/** What a commit adds to a log that has reached a version. `undefined` if it is damaged, or comes after a gap. */
export const entriesOf = (commit: Commit, reached: number): Array<LogEntry> | undefined => {
  const body = commit.after <= reached ? readCommitBody(commit.body) : undefined
  if (body?.events.length !== commit.version - commit.after) return undefined
  let generation = commit.generation - body.events.filter(isVisible).length
  return body.events
    .map((event, index) => ({
      version: commit.after + index + 1,
      generation: isVisible(event) ? ++generation : generation,
      at: body.at,
      event
    }))
    .slice(reached - commit.after)
}

/** Why `entriesOf` gave nothing. */
export const whyUnread = (taskId: string, commit: Commit, reached: number) =>
  commit.after > reached ? damagedLog(taskId, reached) : unreadable(taskId, commit)

/** The events after `afterVersion`, up to the end of the log or its first gap. None if there is no such task. */
export const readLog = (taskId: string, afterVersion = 0): Stream.Stream<LogEntry, StoreError, TaskStore> =>
  Stream.unwrap(Effect.map(TaskStore, (store) => commitsAfter(store, taskId, afterVersion))).pipe(
    Stream.mapAccumEffect(
      () => afterVersion,
      (reached, commit) => {
        const entries = entriesOf(commit, reached)
        return entries
          ? Effect.succeed([commit.version, entries] as const)
          : Effect.fail(whyUnread(taskId, commit, reached))
      }
    )
  )

/** The event that created a task, from its first commit, unless that is damaged. */
export const openingOf = (first: Commit | undefined) =>
  openingIn(first && readCommitBody(first.body)?.events[0])

export const firstEntry = (taskId: string): Effect.Effect<LogEntry, AuditError | StoreError, TaskStore> =>
  Effect.flatMap(Stream.runCollect(Stream.take(readLog(taskId), 1)), ([first]) =>
    first ? Effect.succeed(first) : noSuchTask(taskId)
  )

/** A generation, or a time. */
export type Moment = number | Date

/** A task as a client would have seen it at an earlier generation. */
export interface PastTask {
  readonly generation: number
  readonly task: Task
}

const upTo = <E, R>(entries: Stream.Stream<LogEntry, E, R>, moment: Moment | undefined) => {
  if (moment === undefined) return entries
  return typeof moment === "number"
    ? Stream.takeUntil(entries, ({ generation }) => generation >= moment)
    : Stream.takeWhile(entries, ({ at }) => Date.parse(at) <= moment.getTime())
}

/** The task as it was, or as it is, from its log alone. */
export const taskAt = Effect.fnUntraced(function* (
  taskId: string,
  moment?: Moment
): Effect.fn.Return<PastTask, AuditError | StoreError, TaskStore> {
  const first = yield* firstEntry(taskId)
  const { generation, view } = yield* Stream.runFold(
    upTo(readLog(taskId), moment),
    () => initial(taskId),
    (fold, { event }) => evolve(fold, event)
  )
  if (generation === 0)
    return yield* new AuditError({ message: `Task ${taskId} began later, at ${first.at}` })
  if (typeof moment === "number" && generation !== moment) {
    const bound = moment < 1 ? "its first is 1" : `its last is ${generation}`
    return yield* new AuditError({ message: `Task ${taskId} has no generation ${moment}: ${bound}` })
  }
  return { generation, task: toTask(view) }
})

/** What changed in the task between two moments; `to` is now unless given. */
export const diffTask = (
  taskId: string,
  from: Moment,
  to?: Moment
): Effect.Effect<ReadonlyArray<Difference>, AuditError | StoreError, TaskStore> =>
  Effect.map(Effect.all([taskAt(taskId, from), taskAt(taskId, to)]), ([before, after]) => [
    ...differences(before.task, after.task)
  ])
