/** The small pieces that every view is made of. */
import type { Action, Excerpt, Extent, Latest, Reason } from "../../../application/inspector/reports.ts"
import { type Child, h } from "./dom.ts"
import { counted, dateTime, duration } from "./format.ts"
import { atTask, linkTo, linkToExtent } from "./place.ts"

export type Tone = "good" | "bad" | "busy" | "waiting" | "plain"

const tones = new Map<string, Tone>([
  ["completed", "good"],
  ["failed", "bad"],
  ["rejected", "bad"],
  ["gave-up", "bad"],
  ["submitted", "busy"],
  ["working", "busy"],
  ["delivering", "busy"],
  ["input-required", "waiting"],
  ["auth-required", "waiting"],
  ["retrying", "waiting"]
])

export const toneOf = (state: string) => tones.get(state) ?? "plain"

export const badge = (text: string, tone: Tone) => h("span", `badge ${tone}`, text)

export const stateBadge = (state: string) => badge(state.replaceAll("-", " "), toneOf(state))

export const card = (title: string, aside: Child, ...body: Array<Child>) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", "", h("h2", "", title), h("span", "aside", aside)),
    body
  )

export const note = (...text: Array<Child>) => h("p", "note", text)

export const blank = (title: string, advice: Child, example?: Child) =>
  h("div", "blank", h("h2", "", title), note(advice), example)

/** A text, with a link to its middle if that is left out. */
export const withGap = ({ head, omitted, tail }: Excerpt, show = (text: string): Child => text) => {
  const href = linkToExtent("characters", head.length + omitted + tail.length)
  return [
    show(head),
    omitted > 0 && [h("a", { class: "gap", href }, `Show ${counted(omitted, "more character")}`), show(tail)]
  ]
}

/** How many more items one click shows. */
export const itemsPerClick = 200

/** The last items of a list, behind a link to those before them. */
export const withEarlier = <A>(
  { omitted, items }: Latest<A>,
  name: keyof Extent,
  noun: string,
  show: (item: A) => Child
) => {
  const href = linkToExtent(name, items.length + Math.min(omitted, itemsPerClick))
  return [omitted > 0 && h("a", { class: "gap", href }, counted(omitted, `earlier ${noun}`)), items.map(show)]
}

export const taskLink = (id: string) => h("a", { href: linkTo(atTask(id)) }, h("code", "", id))

export const reasonView = ({ isFault, label, text, until }: Reason, now: number) =>
  h(
    "p",
    { class: `reason ${isFault ? "bad" : "waiting"}`, title: `${label} ${text}`.trim() },
    h("strong", "", label),
    text && ` ${text}`,
    until !== undefined &&
      h("span", { class: "aside", title: dateTime(until) }, ` · ${duration(until - now)} left`)
  )

/** A line for a shell. One click selects it. */
export const command = (line: string) =>
  h(
    "pre",
    "command",
    line.split(/(--[\w-]+)/).map((piece, index) => (index % 2 ? h("span", "flag", piece) : piece))
  )

export const actionsView = (actions: ReadonlyArray<Action>) =>
  actions.map((action) => h("div", "action", note(action.does), command(action.command)))

export const isCurrent = (current: boolean) => ({ "aria-current": current ? "true" : undefined })
