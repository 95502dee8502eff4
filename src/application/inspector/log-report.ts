/** One task at one moment, as the page shows it. */
import { failureClassOf } from "../../domain/protocol/extensions.ts"
import { jobOf, type TaskFold } from "../../domain/task/fold.ts"
import { stateName } from "../../domain/protocol/content.ts"
import { toTask, withMessage } from "../../domain/task/view.ts"
import { clip } from "../../support/text.ts"
import { eventDetails } from "../audit/describe.ts"
import { contentsOf } from "./contents.ts"
import { around, titleOf } from "./excerpts.ts"
import type { Reading } from "./reading.ts"
import type { LogReport, Position } from "./reports.ts"

const eventsShown = 21

const describe = (reading: Reading, fold: TaskFold): LogReport => {
  const { entries, head, timeline } = reading
  const timeOf = (version: number) => Date.parse(entries[version - 1]?.at ?? "") || 0
  const positionOf = ({ version, generation, view }: TaskFold): Position => ({
    version,
    generation,
    at: timeOf(version),
    state: stateName(view.status.state)
  })
  const opening = entries[0]?.event
  return {
    ...contentsOf(toTask(fold.reply ? withMessage(fold.view, fold.reply) : fold.view), reading.numberOf),
    id: head.view.id,
    title: opening?.type === "MessageAccepted" ? titleOf(opening.message) : "",
    contextId: head.view.contextId,
    scope: head.scope,
    createdAt: timeOf(1),
    isAtRest: jobOf(head) === undefined || jobOf(head)?.suspended === true,
    head: positionOf(head),
    shown: positionOf(fold),
    failureClass: failureClassOf(fold.view.status),
    tally: { ...timeline.tally },
    spans: timeline.near(fold.version),
    events: around(entries, fold.version - 1, eventsShown).map(({ version, generation, event }) => ({
      version,
      generation,
      at: timeOf(version),
      type: event.type,
      summary: clip(eventDetails(event, version))
    }))
  }
}

const lastReports = new WeakMap<Reading, LogReport>()

/** A page that is left open asks for the same report again and again. */
export const logReport = (reading: Reading, fold: TaskFold): LogReport => {
  const last = lastReports.get(reading)
  if (last?.head.version === reading.head.version && last.shown.version === fold.version) return last
  const report = describe(reading, fold)
  lastReports.set(reading, report)
  return report
}
