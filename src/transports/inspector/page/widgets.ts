import { type Child, h } from "./dom.ts"

export type Tone = "good" | "bad" | "busy" | "waiting" | "plain"

const tones = new Map<string, Tone>([
  ["completed", "good"],
  ["up-to-date", "good"],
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

export const blank = (title: string, ...advice: Array<Child>) =>
  h("div", "blank", h("h2", "", title), note(advice))

export const isCurrent = (current: boolean) => ({ "aria-current": current ? "true" : undefined })
