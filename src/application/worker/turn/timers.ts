/** Lets a run see the Effect timers that its code starts, such as that of an `Effect.timeout` around a wait. */
import type * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { EnclosingStep } from "./run.ts"

type Watch = (sleep: Effect.Effect<void>) => Effect.Effect<void>

/** Wraps each timer that the run's code starts outside its steps. */
export const WatchTimer = Context.Reference<Watch | undefined>("a2a-ledger/WatchTimer", {
  defaultValue: () => undefined
})

/** The clock that agents get. */
export const watchedClock = (clock: Clock.Clock): Clock.Clock => ({
  // A test clock has more members, which an agent under test may use.
  ...clock,
  currentTimeMillisUnsafe: () => clock.currentTimeMillisUnsafe(),
  currentTimeMillis: clock.currentTimeMillis,
  currentTimeNanosUnsafe: () => clock.currentTimeNanosUnsafe(),
  currentTimeNanos: clock.currentTimeNanos,
  monotonicTimeNanosUnsafe: () => clock.monotonicTimeNanosUnsafe(),
  monotonicTimeNanos: clock.monotonicTimeNanos,
  sleep: (duration) =>
    Effect.withFiber((fiber) => {
      const watch = fiber.getRef(EnclosingStep) ? undefined : fiber.getRef(WatchTimer)
      return watch ? watch(clock.sleep(duration)) : clock.sleep(duration)
    })
})
