/** The small pieces that every view is made of. */
import type { Excerpt } from "../../../application/inspector/reports.ts"
import { type Child, h } from "./dom.ts"
import { counted } from "./format.ts"
import { linkToExtent } from "./place.ts"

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

/** A line for a shell. One click selects it. */
export const command = (line: string) => h("pre", "command", line)

export const isCurrent = (current: boolean) => ({ "aria-current": current ? "true" : undefined })
