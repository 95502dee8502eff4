/** What the inspector can be asked. It only reads. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { toTask } from "../../domain/task/view.ts"
import { auditTask } from "../audit/audit.ts"
import { AuditError, brief, describeKind, type Finding, noSuchTask } from "../audit/finding.ts"
import { pushStatus } from "../push/status.ts"
import { logReport } from "./log-report.ts"
import type { Reading } from "./reading.ts"
import { makeReadings } from "./readings.ts"
import type { AuditReport, ShownFinding, TaskReport } from "./reports.ts"
import { makeTaskList } from "./task-list.ts"

/** A task after an event or at a generation. With neither, or one that is yet to come, it is as it is now. */
export interface TaskMoment {
  readonly taskId: string
  readonly version?: number | undefined
  readonly generation?: number | undefined
}

const valueLength = 2_000

const showFinding = ({ kind, path, stored, expected }: Finding): ShownFinding => ({
  kind,
  description: describeKind(kind),
  path,
  stored: brief(stored, valueLength),
  expected: brief(expected, valueLength)
})

const foldAt = (reading: Reading, { version, generation }: TaskMoment) =>
  reading.foldAt(generation === undefined ? version : reading.versionOf(generation))

export const makeInspection = Effect.fnUntraced(function* (mostLogBytes: number) {
  const read = yield* makeReadings(mostLogBytes)

  return {
    list: yield* makeTaskList,

    report: Effect.fnUntraced(function* (moment: TaskMoment) {
      const reading = yield* read(moment.taskId)
      return {
        ...logReport(reading, foldAt(reading, moment)),
        notice: reading.notice,
        webhooks: yield* pushStatus(moment.taskId),
        now: yield* Clock.currentTimeMillis
      } satisfies TaskReport
    }),

    /** With nothing left out. */
    task: (moment: TaskMoment) =>
      Effect.map(read(moment.taskId), (reading) => toTask(foldAt(reading, moment).view)),

    file: Effect.fnUntraced(function* (taskId: string, number: number) {
      const file = (yield* read(taskId)).files[number]
      return file ?? (yield* new AuditError({ message: `Task ${taskId} has no such file` }))
    }),

    /** From the store, and not from what was read before. */
    audit: Effect.fnUntraced(function* (taskId: string) {
      const verdict = yield* auditTask(taskId)
      if (verdict === undefined) return yield* noSuchTask(taskId)
      const findings = verdict.findings.map(showFinding)
      return { at: yield* Clock.currentTimeMillis, findings } satisfies AuditReport
    })
  }
})

export type Inspection = Effect.Success<ReturnType<typeof makeInspection>>
