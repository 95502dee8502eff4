/** How the open task stands now, wherever the slider is, and what can be done about it. */
import type { ShownChild, TaskReport } from "../../../application/inspector/reports.ts"
import { data } from "./contents.ts"
import { h } from "./dom.ts"
import { actionsView, card, note, reasonView, taskLink, withEarlier } from "./widgets.ts"

export const statusCard = ({ reasons, cause, remedies, retriedAs, now }: TaskReport) =>
  reasons.length > 0 &&
  card(
    reasons.some(({ isFault }) => isFault) ? "What is wrong" : "Waiting",
    retriedAs && ["Retried as ", taskLink(retriedAs)],
    reasons.map((reason) => reasonView(reason, now)),
    cause && data(cause),
    actionsView(remedies)
  )

const childView = ({ step, id, url, isHere }: ShownChild) =>
  h("article", "child", h("h3", "", step, isHere ? taskLink(id) : h("code", "", id)), note(url))

export const childrenCard = ({ children }: TaskReport) =>
  children.items.length > 0 &&
  card(
    "Children",
    String(children.omitted + children.items.length),
    withEarlier(children, "children", "task", childView)
  )

export const commandsCard = ({ actions }: TaskReport) =>
  card(
    "Commands",
    undefined,
    actions.length > 0 ? actionsView(actions) : note("No command can reach a memory store.")
  )
