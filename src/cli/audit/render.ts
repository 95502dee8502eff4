/** Events, tasks and findings as lines for people. */
import type { Difference } from "../../application/audit/differences.ts"
import { brief, describeFinding, type Verdict } from "../../application/audit/finding.ts"
import type { LogEntry, PastTask } from "../../application/audit/history.ts"
import { failureClassOf } from "../../domain/extensions.ts"
import type { LogEvent } from "../../domain/log/events.ts"
import type { Part } from "../../domain/protocol/index.ts"
import { contentOf, taskDetails, words } from "./parts.ts"

const quoted = ({ parts }: { readonly parts: ReadonlyArray<Part> }) => brief(contentOf(parts))

const detailsOf = (event: LogEvent, version: number): string => {
  switch (event.type) {
    case "MessageAccepted":
      return words(version === 1 ? "TASK_STATE_SUBMITTED" : "TASK_STATE_WORKING", quoted(event.message))
    case "Claimed":
      return `by ${event.worker}, attempt ${event.attempt}`
    case "Released":
      return event.reason
    case "StatusChanged": {
      const { state, message } = event.status
      const failureClass = failureClassOf(event.status)
      return words(state, failureClass && `(${failureClass})`, message && quoted(message))
    }
    case "ArtifactUpdated":
      return words(
        event.artifact.artifactId,
        event.append ? "+=" : "=",
        quoted(event.artifact),
        event.reset && "(reset)",
        event.lastChunk && "(last)"
      )
    case "StepRecorded":
      return words(
        event.name,
        `in ${event.millis} ms`,
        event.value !== undefined && `= ${brief(event.value)}`
      )
    case "Replied":
      return quoted(event.message)
  }
}

const columns = (version: string, generation: string, at: string, type: string, details: string) =>
  `${version.padStart(7)} ${generation.padStart(10)}  ${at.padEnd(24)}  ${type.padEnd(15)}  ${details}`.trimEnd()

export const logHeading = columns("version", "generation", "time", "event", "")

export const entryLine = ({ version, generation, at, event }: LogEntry) =>
  columns(String(version), String(generation), at, event.type, detailsOf(event, version))

export const taskLines = ({ generation, task }: PastTask) => [
  `Task ${task.id} at generation ${generation}`,
  ...taskDetails(task)
]

export const differenceLine = ({ path, before, after }: Difference) => {
  if (before === undefined) return `+ ${path}: ${brief(after)}`
  return after === undefined ? `- ${path}: ${brief(before)}` : `~ ${path}: ${brief(before)} → ${brief(after)}`
}

export const verdictLines = ({ taskId, findings }: Verdict) =>
  findings.map((finding) => `${taskId}  ${finding.kind}  ${describeFinding(finding)}`)
