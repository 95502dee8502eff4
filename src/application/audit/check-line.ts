import { type AuditError, describeFinding } from "./finding.ts"
import { faultAt, type Line } from "./export-format.ts"
import type { Replay } from "./replay.ts"

/** Checks one line of a task's log in an export, and gives the fault if it has one. */
export const checkLine = (replay: Replay, record: Line<"commit" | "head">): AuditError | undefined => {
  const refuse = (why: string) => faultAt(record.line, `task ${record.taskId}: ${why}`)
  if (record.type === "commit") {
    replay.take(record)
    return replay.fault && refuse(describeFinding(replay.fault))
  }
  const { fold, hash } = replay.head
  if (record.damage !== undefined)
    return refuse(`its log was damaged when it was exported (${record.damage})`)
  if (record.version !== fold.version || fold.version === 0)
    return refuse(`its commits end at version ${fold.version}, and its head is at ${record.version}`)
  return record.hash === hash ? undefined : refuse("its head's hash is not that of its last commit")
}
