/** Events, tasks and findings as lines for people. */
import { eventDetails } from "../../application/audit/describe.ts"
import type { Difference } from "../../application/audit/differences.ts"
import { brief, describeFinding, type TaskAudit } from "../../application/audit/finding.ts"
import type { LogEntry, PastTask } from "../../application/audit/history.ts"
import { taskDetails } from "../shared/task-text.ts"

const columns = (version: string, generation: string, at: string, type: string, details: string) =>
  `${version.padStart(7)} ${generation.padStart(10)}  ${at.padEnd(24)}  ${type.padEnd(15)}  ${details}`.trimEnd()

export const logHeading = columns("version", "generation", "time", "event", "")

/** An error's stack follows its event, unless it is the one that was last shown. */
export const entryLines = () => {
  let shown: string | undefined
  return ({ version, generation, at, event }: LogEntry) => {
    const line = columns(String(version), String(generation), at, event.type, eventDetails(event, version))
    const stack = "error" in event ? event.error.stack : undefined
    if (stack === undefined || stack === shown) return [line]
    shown = stack
    return [line, ...stack.split("\n").map((frame) => `${" ".repeat(20)}| ${frame}`)]
  }
}

export const taskLines = ({ generation, task }: PastTask) => [
  `Task ${task.id} at generation ${generation}`,
  ...taskDetails(task)
]

export const differenceLine = ({ path, before, after }: Difference) => {
  if (before === undefined) return `+ ${path}: ${brief(after)}`
  return after === undefined ? `- ${path}: ${brief(before)}` : `~ ${path}: ${brief(before)} → ${brief(after)}`
}

export const findingLines = ({ taskId, findings }: TaskAudit) =>
  findings.map((finding) => `${taskId}  ${finding.kind}  ${describeFinding(finding)}`)
