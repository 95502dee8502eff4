/** What the inspector can be asked. It only reads. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Part, Task } from "../../domain/protocol/index.ts"
import type { Archive } from "../../ports/store/archive.ts"
import type { PushStore } from "../../ports/store/push-store.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { auditTask } from "../audit/audit.ts"
import { AuditError, noSuchTask } from "../audit/finding.ts"
import { pushStatus } from "../push/status.ts"
import { showFindings } from "./findings.ts"
import { logReport, shownTask } from "./log-report.ts"
import type { Reading } from "./reading.ts"
import { makeReadings } from "./readings.ts"
import type { AuditReport, Extent, TaskList, TaskReport } from "./reports.ts"
import { type ListFilter, makeTaskList } from "./task-list.ts"

/** A task after an event or at a generation. With neither, or one that is yet to come, it is as it is now. */
export interface TaskMoment {
  readonly taskId: string
  readonly version?: number | undefined
  readonly generation?: number | undefined
}

type Answer<A> = Effect.Effect<A, AuditError | StoreError, Archive | TaskStore | PushStore>

export interface Inspection {
  readonly list: (filter: ListFilter) => Answer<TaskList>
  readonly report: (moment: TaskMoment, extent: Extent) => Answer<TaskReport>
  /** The whole task, where a report has excerpts. */
  readonly task: (moment: TaskMoment) => Answer<Task>
  /** A file by its number among all those in the task's log. */
  readonly file: (taskId: string, number: number) => Answer<Part>
  /** Reads the store afresh, and not the log that is held in memory. */
  readonly audit: (taskId: string) => Answer<AuditReport>
}

const foldAt = (reading: Reading, { version, generation }: TaskMoment) =>
  reading.foldAt(generation === undefined ? version : reading.versionOf(generation))

export const makeInspection = Effect.fnUntraced(function* (
  mostLogBytes: number
): Effect.fn.Return<Inspection, never, Archive | TaskStore | Scope.Scope> {
  const read = yield* makeReadings(mostLogBytes)

  return {
    list: yield* makeTaskList,

    report: Effect.fnUntraced(function* (moment: TaskMoment, extent: Extent) {
      const reading = yield* read(moment.taskId)
      return {
        ...logReport(reading, foldAt(reading, moment), extent),
        notice: reading.notice,
        webhooks: yield* pushStatus(moment.taskId),
        now: yield* Clock.currentTimeMillis
      }
    }),

    task: (moment: TaskMoment) =>
      Effect.map(read(moment.taskId), (reading) => shownTask(foldAt(reading, moment))),

    file: Effect.fnUntraced(function* (taskId: string, number: number) {
      const file = (yield* read(taskId)).files[number]
      return file ?? (yield* new AuditError({ message: `Task ${taskId} has no such file` }))
    }),

    audit: Effect.fnUntraced(function* (taskId: string) {
      const result = yield* auditTask(taskId)
      if (result === undefined) return yield* noSuchTask(taskId)
      return { at: yield* Clock.currentTimeMillis, findings: showFindings(result.findings) }
    })
  }
})
