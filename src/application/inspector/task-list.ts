/** A page of a store's tasks, newest first. */
import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import { taskStates } from "../../domain/protocol/index.ts"
import { stateName } from "../../domain/protocol/content.ts"
import { Archive, type StoredRow } from "../../ports/store/archive.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import { openingOf } from "../audit/history.ts"
import { hasWork, selectTasks, type TaskSelection } from "../operator/selection.ts"
import { titleOf } from "./excerpts.ts"
import { explain } from "./reasons.ts"
import type { ListedTask, TaskList } from "./reports.ts"

const tasksPerPage = 50

/** Matches are counted by reading them, at every poll. */
const mostCounted = 1_000

/** A damaged row may hold anything. */
const nameOf = (stored: string) => {
  const state = taskStates.find((each) => each === stored)
  return state ? stateName(state) : stored
}

export interface ListFilter extends TaskSelection {
  /** How a task's id begins or ends, or a whole context id. */
  readonly search?: string | undefined
}

/** What a search may mean. An id, whole or as a row shows it, is found whatever the other filters say. */
const meaningsOf = ({ search, ...filter }: ListFilter): Array<TaskSelection> => {
  if (search === undefined) return [filter]
  const id = search.toLowerCase()
  const { before } = filter
  return [
    { ...filter, contextId: search },
    { ...(/^[\da-f-]{36}$/.test(id) ? { before } : filter), idPrefix: id },
    ...(/^[\da-f]{6,12}$/.test(id) ? [{ before, idSuffix: id }] : [])
  ]
}

const find = Effect.fnUntraced(function* (filter: ListFilter, limit: number) {
  const found = yield* Effect.forEach(meaningsOf(filter), (selection) =>
    selectTasks(selection, limit).pipe(Stream.flattenIterable, Stream.take(limit), Stream.runCollect)
  )
  const rows = new Map(found.flat().map((row) => [row.id, row]))
  return [...rows.values()].sort((a, b) => (a.id < b.id ? 1 : -1))
})

const needsExplaining = (row: StoredRow) => row.state !== "TASK_STATE_COMPLETED" || hasWork(row)

export const makeTaskList = Effect.gen(function* () {
  const archive = yield* Archive
  const store = yield* TaskStore

  const readTitle = Effect.fnUntraced(function* (taskId: string) {
    // Lets other work run, since parsing a first message with megabytes of files takes long.
    yield* Effect.yieldNow
    const [first] = yield* store.commits(taskId, 0, 1)
    const opening = openingOf(first)
    // A slice would keep the whole message alive.
    return opening ? structuredClone(titleOf(opening.message)) : ""
  })
  const titles = yield* Cache.makeWith(readTitle, {
    capacity: 20 * tasksPerPage,
    timeToLive: (exit) => (Exit.isSuccess(exit) ? Infinity : 0)
  })

  const count = Effect.fnUntraced(function* (filter: ListFilter) {
    if (Object.keys(filter).every((name) => name === "before"))
      return { matches: yield* archive.count({ after: "" }), hasMoreMatches: false }
    const { length } = yield* find({ ...filter, before: undefined }, mostCounted + 1)
    return { matches: Math.min(length, mostCounted), hasMoreMatches: length > mostCounted }
  })

  return Effect.fnUntraced(function* (filter: ListFilter) {
    const rows = yield* find(filter, tasksPerPage + 1)
    const page = rows.slice(0, tasksPerPage)
    const explained = new Map((yield* explain(page.filter(needsExplaining))).map((task) => [task.id, task]))
    const tasks = yield* Effect.forEach(page, ({ id, scope, state, createdAt }) =>
      Effect.map(Cache.get(titles, id), (title): ListedTask => ({
        id,
        title,
        scope,
        state: nameOf(state),
        createdAt,
        reason: explained.get(id)?.reasons[0],
        isRetried: explained.get(id)?.retriedAs !== undefined
      }))
    )
    return {
      now: yield* Clock.currentTimeMillis,
      ...(yield* count(filter)),
      tasks,
      hasOlder: rows.length > tasksPerPage
    } satisfies TaskList
  })
})
