/** Replaying logs against their hash chains and projections. It only reads. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Archive, ScannedTask } from "../../ports/store/archive.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import type { Verdict } from "./finding.ts"
import { batches, examine, isPlainlySound, type WalkOptions } from "./walk.ts"

/** `undefined` if there is no such task. */
export const auditTask = (
  taskId: string
): Effect.Effect<Verdict | undefined, StoreError, Archive | TaskStore> =>
  Effect.map(examine(taskId), (examination) => examination && { taskId, findings: examination.findings() })

const auditBatch = Effect.fnUntraced(function* (tasks: ReadonlyArray<ScannedTask>) {
  const verdicts: Array<Verdict> = []
  for (const task of tasks) {
    const verdict = isPlainlySound(task)
      ? { taskId: task.taskId, findings: [] }
      : yield* auditTask(task.taskId)
    if (verdict) verdicts.push(verdict)
  }
  return verdicts
})

export const auditBatches = (options: WalkOptions) => Stream.mapEffect(batches(options), auditBatch)

/** A verdict on each task, oldest first, in constant memory. */
export const audit = (options: WalkOptions = {}): Stream.Stream<Verdict, StoreError, Archive | TaskStore> =>
  Stream.flattenIterable(auditBatches(options))
