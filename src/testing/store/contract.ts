import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Leases } from "../../ports/store/leases.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import type { Wakeups } from "../../ports/store/wakeups.ts"
import { type Report, reportOf, verdictOf } from "../report.ts"
import { appendingChecks } from "./appending.ts"
import { archivingChecks } from "./archiving.ts"
import { consumingChecks } from "./consuming.ts"
import { makeFixture, type StoreCheck } from "./fixture.ts"
import { joiningChecks } from "./joining.ts"
import { leasingChecks } from "./leasing.ts"
import { operatingChecks } from "./operating.ts"
import { purgingChecks } from "./purging.ts"
import { pushingChecks } from "./pushing.ts"
import { readingChecks } from "./reading.ts"
import { wakingChecks } from "./waking.ts"

/** The options of `checkStore`. */
export interface StoreKitOptions<E = never, R = never> {
  /** For a store that sends hints: a second node on the same data, which has to hear the first. */
  readonly otherNode?: Layer.Layer<Wakeups, E, R> | undefined
}

/**
 * Checks a store against the contracts of all the ports that it provides. The checks of an optional port or member
 * that it lacks are `skipped`. It runs on the real clock and leaves rows behind: use a scratch database.
 *
 * @example
 * import assert from "node:assert"
 * import { MemoryStore } from "a2a-ledger"
 * import { checkStore } from "a2a-ledger/testing"
 * import { Effect } from "effect"
 *
 * const report = await Effect.runPromise(checkStore(MemoryStore.layer))
 * assert(report.passed, report.summary)
 */
export const checkStore = <E, R>(
  layer: Layer.Layer<TaskStore | Leases, E, R>,
  { otherNode }: StoreKitOptions<E, R> = {}
): Effect.Effect<Report, E, R> =>
  Effect.gen(function* () {
    const ports = yield* Layer.build(layer)
    const otherPorts = otherNode && (yield* Layer.build(Layer.fresh(otherNode)))

    const verdictOn = ({ name, promise, run }: StoreCheck) =>
      Effect.gen(() =>
        run(makeFixture(Context.get(ports, TaskStore), Context.get(ports, Leases), ports))
      ).pipe(Effect.scoped, Effect.timeout("30 seconds"), Effect.as(promise), (attempt) =>
        verdictOf(name, attempt)
      )

    const checks = [
      appendingChecks,
      readingChecks,
      leasingChecks,
      wakingChecks(otherPorts),
      pushingChecks,
      archivingChecks,
      consumingChecks,
      purgingChecks,
      operatingChecks,
      joiningChecks
    ]
    return reportOf(yield* Effect.forEach(checks.flat(), verdictOn))
  }).pipe(Effect.scoped)
