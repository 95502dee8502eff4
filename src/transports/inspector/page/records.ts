/** What the store keeps of a task besides its content: its events, and its webhooks. */
import type { EventLine, TaskReport } from "../../../application/inspector/reports.ts"
import type { PushStatus } from "../../../application/push/status.ts"
import { h } from "./dom.ts"
import { counted, dateTime, duration, number } from "./format.ts"
import { atEvent, linkTo } from "./place.ts"
import { badge, card, isCurrent, note, stateBadge } from "./widgets.ts"

export const eventsCard = ({ events, shown, head, createdAt }: TaskReport) => {
  const line = ({ version, generation, at, type, summary }: EventLine) =>
    h(
      "a",
      {
        id: `event-${version}`,
        class: version > shown.version ? "event ahead" : "event",
        href: linkTo(atEvent(version)),
        title: `Generation ${number(generation)}, ${dateTime(at)}\n${summary}`,
        ...isCurrent(version === shown.version)
      },
      h("span", "version", number(version)),
      h("strong", "", type),
      h("span", "summary", summary.replace(/^TASK_STATE_/, "")),
      h("span", "length", `+${duration(at - createdAt)}`)
    )
  const beyond = (side: string, count: number, version: number) =>
    count > 0 &&
    h(
      "a",
      { id: `${side}-events`, class: "gap", href: linkTo(atEvent(version)) },
      counted(count, `${side} event`)
    )
  const [first, last] = [events[0]?.version ?? 1, events.at(-1)?.version ?? 0]
  return card(
    "Log",
    counted(head.version, "event"),
    h(
      "div",
      "events",
      beyond("earlier", first - 1, first - 1),
      events.map(line),
      beyond("later", head.version - last, last + 1)
    )
  )
}

export const pushCard = ({ webhooks, head }: TaskReport) => {
  const webhook = ({ id, host, state, delivered, failures, lastError, gaveUpAt }: PushStatus) =>
    h(
      "article",
      "webhook",
      // A webhook that was added late is behind in nothing, though it may never have been sent anything.
      h(
        "h3",
        { title: id },
        h("code", "", host),
        state === "up-to-date" ? badge("nothing to send", "plain") : stateBadge(state)
      ),
      note(
        delivered < head.generation
          ? `${counted(head.generation - delivered, "update")} to send`
          : `Gets what comes after generation ${number(delivered)}`,
        failures > 0 && ` · ${counted(failures, "failure")}`,
        lastError && ` · ${lastError}`,
        gaveUpAt && ` · gave up ${dateTime(Date.parse(gaveUpAt))}`
      )
    )
  return card(
    "Push",
    webhooks.length === 0 ? "No webhooks" : counted(webhooks.length, "webhook"),
    webhooks.map(webhook)
  )
}
