/** The logs that are being looked at, within one budget of bytes. */
import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import { Archive } from "../../ports/store/archive.ts"
import { noSuchTask } from "../audit/finding.ts"
import { Reading } from "./reading.ts"

/** Gives a function from a task's id to its reading, brought up to date. */
export const makeReadings = Effect.fnUntraced(function* (mostBytes: number) {
  const archive = yield* Archive
  /** The one asked for last comes last. */
  const held = new Set<Reading>()
  // An open page asks again sooner than this, so only what is being looked at stays in memory.
  const readings = yield* RcMap.make({
    lookup: (taskId: string) =>
      Effect.acquireRelease(
        Effect.sync(() => new Reading(taskId, mostBytes)),
        (reading) => Effect.sync(() => held.delete(reading))
      ),
    idleTimeToLive: "20 seconds"
  })

  const makeRoomFor = Effect.fnUntraced(function* (reading: Reading) {
    held.delete(reading)
    held.add(reading)
    let bytes = 0
    for (const each of [...held].reverse()) {
      if ((bytes += each.bytes) > mostBytes) yield* RcMap.invalidate(readings, each.head.view.id)
    }
  })

  return Effect.fnUntraced(function* (taskId: string) {
    let reading = yield* RcMap.get(readings, taskId)
    const known = reading.head.version
    const logEnd = (yield* archive.tips([taskId])).get(taskId)?.version ?? 0
    if (logEnd < known) {
      yield* RcMap.invalidate(readings, taskId)
      reading = yield* RcMap.get(readings, taskId)
    }
    // A row without a log is still shown, for its audit.
    if (logEnd === 0 && (yield* archive.outline(taskId)) === undefined) return yield* noSuchTask(taskId)
    yield* Effect.ensuring(
      logEnd > reading.head.version ? reading.catchUp() : Effect.void,
      makeRoomFor(reading)
    )
    return reading
  }, Effect.scoped)
})
