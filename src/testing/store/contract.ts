import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { Leases } from "../../ports/store/leases.ts"
import { TaskStore } from "../../ports/store/task-store.ts"
import { type Report, reportOf, verdictOf } from "../report.ts"
import { appendingChecks } from "./appending.ts"
import { makeFixture } from "./fixture.ts"
import { leasingChecks } from "./leasing.ts"
import { readingChecks } from "./reading.ts"

const checks = [...appendingChecks, ...readingChecks, ...leasingChecks]

/** Checks a store against its ports' contracts, on the real clock. It leaves rows behind: use a scratch database. */
export const checkStore = <E, R>(layer: Layer.Layer<TaskStore | Leases, E, R>): Effect.Effect<Report, E, R> =>
  Effect.gen(function* () {
    const [store, leases] = [yield* TaskStore, yield* Leases]
    const verdicts = yield* Effect.forEach(checks, ({ name, promise, run }) =>
      verdictOf(
        name,
        Effect.gen(() => run(makeFixture(store, leases))).pipe(
          Effect.timeout("30 seconds"),
          Effect.as(promise)
        )
      )
    )
    return reportOf(verdicts)
  }).pipe(Effect.provide(layer))
