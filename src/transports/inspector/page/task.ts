/** The open task. */
import type { TaskReport } from "../../../application/inspector/reports.ts"
import { Audit } from "./audit.ts"
import { artifactsCard, messagesCard, metadataCard } from "./contents.ts"
import { byId, type Child, h, render } from "./dom.ts"
import { dateTime, unmasked } from "./format.ts"
import { extentNames, here, linkToList, only, onMove, queryOf } from "./place.ts"
import { eventsCard, pushCard } from "./records.ts"
import { showReplay } from "./replay.ts"
import { childrenCard, commandsCard, statusCard } from "./status.ts"
import { timelineCard } from "./timeline.ts"
import { isRefusal, Watch } from "./watch.ts"
import { badge, blank, stateBadge, taskLink } from "./widgets.ts"

const heading = byId("heading", HTMLElement)
const body = byId("task", HTMLElement)
let openId: string | undefined
let report: TaskReport | undefined

const fact = (name: string, value: Child) => value && h("div", "", h("dt", "", name), h("dd", "", value))

const headingView = ({
  id,
  title,
  contextId,
  scope,
  createdAt,
  head,
  shown,
  retryOf,
  isWorkerLost
}: TaskReport) => [
  h(
    "div",
    "headline",
    h("h1", "", title || "Untitled"),
    head.version > 0 && stateBadge(shown.state),
    isWorkerLost && badge("worker lost", "bad"),
    audit.badge(),
    head.version > 0 &&
      h(
        "a",
        {
          class: "button",
          href: `api/task?${queryOf({ taskId: id, version: String(shown.version) })}`,
          download: `${id}-${shown.generation}.json`
        },
        "Save as JSON"
      )
  ),
  h(
    "dl",
    "facts",
    fact("Task", h("code", "", id)),
    fact(
      "Context",
      contextId && h("a", { href: linkToList({ search: contextId }) }, h("code", "", contextId))
    ),
    fact("Agent", scope.agent),
    fact("Tenant", scope.tenant),
    fact("Owner", scope.owner && h("a", { href: linkToList({ owner: scope.owner }) }, scope.owner)),
    fact("Retry of", retryOf && taskLink(retryOf)),
    fact("Created", head.version > 0 && dateTime(createdAt))
  )
]

const bodyView = (task: TaskReport) => [
  task.notice && h("p", "notice", task.notice),
  task.head.version === 0
    ? audit.card()
    : [
        statusCard(task),
        timelineCard(task),
        h(
          "div",
          "columns",
          h("div", "", messagesCard(task), artifactsCard(task), metadataCard(task)),
          h("div", "", audit.card(), childrenCard(task), pushCard(task), eventsCard(task), commandsCard(task))
        )
      ]
]

const draw = () => {
  if (report === undefined) return
  document.title = `${unmasked(report.title) || report.id} · a2a-ledger`
  render(heading, headingView(report))
  showReplay(report)
  render(body, bodyView(report))
}

const drawBlank = (content: Child) => {
  report = undefined
  audit.forget()
  document.title = "a2a-ledger"
  render(heading)
  showReplay(undefined)
  render(body, content)
}

const audit = new Audit(draw)

const watch = new Watch<TaskReport>((answer) => {
  if ("problem" in answer) return isRefusal(answer) && drawBlank(blank("Nothing to show", answer.problem))
  report = answer.value
  audit.keepUp(report)
  draw()
})

const follow = () => {
  const { task, event, generation } = here()
  if (task !== openId) {
    openId = task
    watch.stop()
    drawBlank(task && h("div", "blank late", "Reading the log…"))
  }
  if (task)
    watch.follow(`api/report?${queryOf({ taskId: task, version: event, generation, ...only(extentNames) })}`)
  // Its links hold the filters.
  draw()
}

export const startTask = () => {
  addEventListener("click", ({ target }) => {
    const id = target instanceof Element && target.id
    if (id === "to-audit") byId("audit-again", HTMLElement).scrollIntoView({ block: "center" })
    if (id !== "audit-again" || report === undefined) return
    void audit.run(report)
    draw()
  })
  onMove(follow)
  follow()
}
