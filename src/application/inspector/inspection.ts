/** What the inspector can be asked. It only reads. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import { toTask } from "../../domain/view.ts"
import { Archive } from "../../ports/archive.ts"
import { auditTask } from "../audit/audit.ts"
import { AuditError, noSuchTask } from "../audit/error.ts"
import { brief, describeKind, type Finding } from "../audit/finding.ts"
import { pushStatus } from "../push/status.ts"
import { Reading } from "./reading.ts"
import type { AuditReport, ShownFinding, TaskReport } from "./reports.ts"
import { makeTaskList } from "./task-list.ts"
import { logReport } from "./log-report.ts"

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

export const makeInspection = Effect.gen(function* () {
  const archive = yield* Archive
  // An open page asks again sooner than this, so only what is being looked at stays in memory.
  const readings = yield* RcMap.make({
    lookup: (taskId: string) => Effect.sync(() => new Reading(taskId)),
    idleTimeToLive: "20 seconds"
  })

  const read = Effect.fnUntraced(function* (taskId: string) {
    let reading = yield* RcMap.get(readings, taskId)
    const known = reading.head.version
    const logEnd = (yield* archive.tips([taskId])).get(taskId)?.version ?? 0
    if (logEnd < known) {
      yield* RcMap.invalidate(readings, taskId)
      reading = yield* RcMap.get(readings, taskId)
    }
    // A row without a log is still shown, for its audit.
    if (logEnd === 0 && (yield* archive.outline(taskId)) === undefined) return yield* noSuchTask(taskId)
    if (logEnd > reading.head.version) yield* reading.catchUp()
    return reading
  }, Effect.scoped)

  return {
    list: yield* makeTaskList,

    report: Effect.fnUntraced(function* (moment: TaskMoment) {
      const reading = yield* read(moment.taskId)
      return {
        ...logReport(reading, foldAt(reading, moment)),
        damage: reading.damage,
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

export type Inspection = Effect.Success<typeof makeInspection>
