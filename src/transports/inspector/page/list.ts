/** The task list and its filters. */
import type { ListedTask, TaskList } from "../../../application/inspector/reports.ts"
import { byId, h, render } from "./dom.ts"
import { age, counted, dateTime } from "./format.ts"
import {
  atTask,
  filterNames,
  here,
  linkedFilterNames,
  linkTo,
  move,
  only,
  onMove,
  type Place,
  queryOf,
  visit,
  without
} from "./place.ts"
import { isRefusal, Watch } from "./watch.ts"
import { blank, command, isCurrent, reasonView, toneOf } from "./widgets.ts"

const form = byId("filters", HTMLFormElement)
const search = byId("search", HTMLInputElement)
const fields = [...form.querySelectorAll<HTMLInputElement | HTMLSelectElement>("input, select")]
const rows = byId("tasks", HTMLElement)
const paging = byId("paging", HTMLElement)

/** The last answer, and the URL that gave it. */
let answered: { readonly url: string; readonly list: TaskList } | undefined
/** The rows on show, which lag behind the answer while they are being read. */
let shown: ReadonlyArray<ListedTask> = []
/** The URL whose first row is to be opened once it answers. */
let entered: string | undefined
/** The field whose typing has begun an entry in the browser's history. */
let typedIn: EventTarget | null = null

/** The id of the last row of each newer page. The address holds them all, so that there is a way back. */
const cursors = () => here().before?.split(" ") ?? []

const wantedUrl = () => `api/tasks?${queryOf({ ...only(filterNames), before: cursors().at(-1) })}`

const isFiltered = () => filterNames.some((name) => here()[name])

const row = (
  { id, title, scope, state, createdAt, reason, isRetried }: ListedTask,
  { tasks, now }: TaskList
) =>
  h(
    "a",
    {
      id: `task-${id}`,
      class: tasks.some((task) => task.id === id) ? undefined : "outdated",
      href: linkTo(atTask(id)),
      ...isCurrent(id === here().task)
    },
    h("span", "title", title || "Untitled"),
    h("time", { title: dateTime(createdAt) }, age(now - createdAt)),
    h(
      "span",
      "about",
      h("span", `state ${toneOf(state)}`, state.replace("-", " ")),
      isRetried && "retried · ",
      scope.agent,
      scope.tenant && ` · ${scope.tenant}`
    ),
    // Ids begin with their time, so it is the end that tells them apart.
    h("code", { title: id }, id.slice(-6)),
    reason && reasonView(reason, now)
  )

const filterLabels = { owner: "Owner", failureClass: "Class", failedStep: "Step", error: "Error" }

const linkedFiltersView = () =>
  linkedFilterNames.map((name) => {
    const href = linkTo({ [name]: undefined, before: undefined })
    const value = here()[name]
    return (
      value &&
      h("a", { class: "badge busy", href, title: "Remove this filter" }, `${filterLabels[name]}: ${value}`)
    )
  })

const noMatch = (why?: string) =>
  blank("No task matches", [
    why,
    h("a", { href: linkTo(without([...filterNames, "before"])) }, "Clear the filters")
  ])

const nothing = () =>
  isFiltered() || here().before
    ? noMatch()
    : blank(
        "No tasks yet",
        "Send a message to the agent's URL, and its task appears here.",
        command("a2a-ledger send http://127.0.0.1:4100 hello")
      )

const pagingView = ({ tasks, matches, hasMoreMatches, hasOlder }: TaskList) => {
  const newer = cursors()
  const link = (label: string, page: ReadonlyArray<string | undefined>) =>
    h("a", { id: label.toLowerCase(), href: linkTo({ before: page.join(" ") }) }, label)
  return [
    h(
      "span",
      "",
      hasMoreMatches && "Over ",
      isFiltered() ? counted(matches, "match", "matches") : counted(matches, "task")
    ),
    tasks[0]?.id !== shown[0]?.id && h("button", { id: "arrived" }, "Show new"),
    newer.length > 1 && link("Newest", []),
    newer.length > 0 && link("Newer", newer.slice(0, -1)),
    hasOlder && link("Older", [...newer, shown.at(-1)?.id])
  ]
}

/** A line more or less would move the rows below. */
const atHeightOf = (old: ListedTask, fresh = old): ListedTask => ({
  ...fresh,
  reason: old.reason && (fresh.reason ?? { isFault: false, label: "", text: "" })
})

/** Rows that are under the pointer, or scrolled to, keep their places. One that has left the page is dimmed. */
const held = (tasks: ReadonlyArray<ListedTask>) =>
  shown.length > 0 && (rows.matches(":hover") || rows.scrollTop > 0)
    ? shown.map((old) =>
        atHeightOf(
          old,
          tasks.find(({ id }) => id === old.id)
        )
      )
    : tasks

const draw = () => {
  const list = answered?.url === wantedUrl() ? answered.list : undefined
  rows.ariaBusy = String(list === undefined)
  shown = list ? held(list.tasks) : []
  render(paging, list && pagingView(list))
  if (list) render(rows, shown.length > 0 ? shown.map((task) => row(task, list)) : nothing())
}

const open = (task: ListedTask | undefined, go: (place: Place) => void) => {
  if (task === undefined) return
  go(atTask(task.id))
  document.getElementById(`task-${task.id}`)?.focus()
}

/** Opens the task so many rows from the open one. */
export const openNeighbour = (distance: number) => {
  const index = shown.findIndex(({ id }) => id === here().task)
  open(shown[index < 0 ? 0 : index + distance], move)
}

const openFirstMatch = () => {
  entered = answered?.url === wantedUrl() ? undefined : wantedUrl()
  if (entered === undefined) open(shown[0], visit)
}

const watch = new Watch<TaskList>((answer, url) => {
  if ("problem" in answer) {
    if (!isRefusal(answer)) return
    rows.ariaBusy = "false"
    return render(rows, noMatch(answer.problem))
  }
  const list = answer.value
  if (url !== answered?.url) rows.scrollTo(0, 0)
  answered = { url, list }
  draw()
  if (url === entered && url === wantedUrl()) openFirstMatch()
})

const follow = () => {
  const place: Record<string, string | undefined> = here()
  for (const field of fields) {
    const value = place[field.name] ?? ""
    if (field.value.trim() !== value) field.value = value
  }
  render(byId("linked", HTMLElement), linkedFiltersView())
  watch.follow(wantedUrl())
  draw()
}

/** Back undoes a choice, or all that was typed in a field in one go. */
const filter = ({ target }: Event) => {
  const go = target === typedIn ? move : visit
  typedIn = target instanceof HTMLInputElement ? target : null
  go({ ...Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()])), before: undefined })
}

export const focusSearch = () => search.focus()

export const startList = () => {
  form.addEventListener("input", filter)
  form.addEventListener("focusout", () => (typedIn = null))
  addEventListener("hashchange", () => (typedIn = null))
  form.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter") openFirstMatch()
    if (key === "Escape" && target === search && here().search)
      visit({ search: undefined, before: undefined })
  })
  rows.addEventListener("pointerleave", draw)
  paging.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return
    rows.scrollTo(0, 0)
    draw()
  })
  onMove(follow)
  follow()
}
