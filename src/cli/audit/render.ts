/** Events, tasks and findings as lines for people. */
import { eventDetails, waitLine, words } from "../../application/audit/describe.ts"
import type { Difference } from "../../application/audit/differences.ts"
import { brief, describeFinding, type TaskAudit } from "../../application/audit/finding.ts"
import type { LogEntry, PastTask } from "../../application/audit/history.ts"
import type { TaskSummary } from "../../application/operator/tasks.ts"
import { clip } from "../../support/text.ts"
import { taskDetails } from "../shared/task-text.ts"

const columns = (version: string, generation: string, at: string, type: string, details: string) =>
  `${version.padStart(7)} ${generation.padStart(10)}  ${at.padEnd(24)}  ${type.padEnd(15)}  ${details}`.trimEnd()

export const logHeading = columns("version", "generation", "time", "event", "")

export const entryLine = ({ version, generation, at, event }: LogEntry) =>
  columns(String(version), String(generation), at, event.type, eventDetails(event, version))

export const taskLines = ({ generation, task }: PastTask) => [
  `Task ${task.id} at generation ${generation}`,
  ...taskDetails(task)
]

const waitsShown = 3

const notesOf = ({ waits = [], stranded, resumeVersion, cleanUp, gaveUp }: TaskSummary) => [
  stranded && `stranded: no live worker runs ${resumeVersion ? `version ${resumeVersion}` : "it"}`,
  cleanUp && words("clean-up", cleanUp, gaveUp && `on ${clip(gaveUp.join(", "))}`),
  ...waits.slice(0, waitsShown).map(waitLine),
  waits.length > waitsShown && `${waits.length - waitsShown} more waits`
]

export const summaryLine = (task: TaskSummary) => {
  const { id, state, statusAt, scope } = task
  const agent = `${scope.agent}${scope.tenant && ` in ${scope.tenant}`}`
  const notes = notesOf(task).filter(Boolean).join("; ")
  return `${id}  ${state.padEnd(25)}  ${new Date(statusAt).toJSON()}  ${agent}  ${notes}`.trimEnd()
}

export const differenceLine = ({ path, before, after }: Difference) => {
  if (before === undefined) return `+ ${path}: ${brief(after)}`
  return after === undefined ? `- ${path}: ${brief(before)}` : `~ ${path}: ${brief(before)} → ${brief(after)}`
}

export const findingLines = ({ taskId, findings }: TaskAudit) =>
  findings.map((finding) => `${taskId}  ${finding.kind}  ${describeFinding(finding)}`)
