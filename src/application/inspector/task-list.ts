/** A page of a store's tasks, newest first. */
import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { taskStates } from "../../domain/protocol/index.ts"
import { stateName } from "../../domain/protocol/content.ts"
import { Archive, type BrowseQuery } from "../../ports/store/archive.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import { openingOf } from "../audit/history.ts"
import { titleOf } from "./excerpts.ts"
import type { ListedTask, TaskList } from "./reports.ts"

const tasksPerPage = 50

/** A damaged row may hold anything. */
const nameOf = (stored: string) => {
  const state = taskStates.find((each) => each === stored)
  return state ? stateName(state) : stored
}

export interface ListFilter extends Pick<BrowseQuery, "state" | "agent" | "tenant" | "before"> {
  /** How a task's id begins, or a whole context id. */
  readonly search?: string | undefined
}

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

  const find = Effect.fnUntraced(function* ({ search, ...filter }: ListFilter) {
    const query = { ...filter, limit: tasksPerPage + 1 }
    const byId = yield* archive.browse({ ...query, idPrefix: search?.toLowerCase() })
    if (search === undefined) return byId
    // A context may be named like the start of an id.
    const rows = [...byId, ...(yield* archive.browse({ ...query, contextId: search }))]
    return [...new Map(rows.map((row) => [row.id, row])).values()].sort((a, b) => (a.id < b.id ? 1 : -1))
  })

  return Effect.fnUntraced(function* (filter: ListFilter) {
    const rows = yield* find(filter)
    const tasks = yield* Effect.forEach(
      rows.slice(0, tasksPerPage),
      ({ id, scope, state, createdAt, generation }) =>
        Effect.map(Cache.get(titles, id), (title): ListedTask => ({
          id,
          title,
          scope,
          state: nameOf(state),
          createdAt,
          generation
        }))
    )
    return {
      now: yield* Clock.currentTimeMillis,
      total: yield* archive.count({ after: "" }),
      tasks,
      hasOlder: rows.length > tasksPerPage
    } satisfies TaskList
  })
})
