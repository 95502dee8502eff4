/** The task list and its filters. */
import type { ListedTask, TaskList } from "../../../application/inspector/reports.ts"
import { byId, h, render } from "./dom.ts"
import { age, counted, dateTime } from "./format.ts"
import { atTask, filterNames, here, linkTo, move, onMove, queryOf } from "./place.ts"
import { noteProblem, Watch } from "./watch.ts"
import { blank, isCurrent, toneOf } from "./widgets.ts"

const form = byId("filters", HTMLFormElement)
const fields = [...form.querySelectorAll<HTMLInputElement | HTMLSelectElement>("input, select")]
let list: TaskList | undefined

const row = ({ id, title, scope, state, createdAt }: ListedTask, now: number) =>
  h(
    "a",
    { id: `task-${id}`, href: linkTo(atTask(id)), ...isCurrent(id === here().task) },
    h("span", "title", title || "No text"),
    h("time", { title: dateTime(createdAt) }, age(now - createdAt)),
    h(
      "span",
      "about",
      h("span", `state ${toneOf(state)}`, state.replace("-", " ")),
      scope.agent,
      scope.tenant && ` · ${scope.tenant}`
    ),
    // Ids begin with their time, so it is the end that tells them apart.
    h("code", { title: id }, id.slice(-6))
  )

const nothing = (total: number) =>
  total === 0
    ? blank("No tasks yet", "Send the agent a message, and its task appears here.")
    : blank("No task matches", h("a", { href: `#${queryOf({ task: here().task })}` }, "Clear the filters"))

const draw = () => {
  if (list === undefined) return
  const { tasks, total, hasOlder, now } = list
  render(byId("tasks", HTMLElement), tasks.length > 0 ? tasks.map((task) => row(task, now)) : nothing(total))
  render(
    byId("paging", HTMLElement),
    h("span", "", `${counted(total, "task")} in the store`),
    here().before && h("a", { id: "newest", href: linkTo({ before: undefined }) }, "Newest"),
    hasOlder && h("a", { id: "older", href: linkTo({ before: tasks.at(-1)?.id }) }, "Older")
  )
}

const watch = new Watch<TaskList>((answer) => {
  noteProblem(watch, "problem" in answer ? answer.problem : undefined)
  list = answer.value ?? list
  draw()
})

const follow = () => {
  const place = here()
  for (const field of fields) {
    const value = filterNames.flatMap((name) => (name === field.name ? [place[name] ?? ""] : [])).join()
    if (field.value.trim() !== value) field.value = value
  }
  const { search, state, agent, tenant, before } = place
  watch.follow(`api/tasks?${queryOf({ search, state, agent, tenant, before })}`)
  draw()
}

/** Opens the task so many rows from the open one. */
export const openNeighbour = (rows: number) => {
  const tasks = list?.tasks ?? []
  const open = tasks.findIndex(({ id }) => id === here().task)
  const next = tasks[open < 0 ? 0 : open + rows]
  if (next === undefined) return
  move(atTask(next.id))
  document.getElementById(`task-${next.id}`)?.focus()
}

export const focusSearch = () => fields[0]?.focus()

export const startList = () => {
  form.addEventListener("input", () =>
    move({ ...Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()])), before: undefined })
  )
  form.addEventListener("keydown", ({ key }) => key === "Enter" && openNeighbour(0))
  byId("paging", HTMLElement).addEventListener("click", () => byId("tasks", HTMLElement).scrollTo(0, 0))
  onMove(follow)
  follow()
}
