import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { Wakeups } from "../../ports/store/wakeups.ts"
import { expect, present, type StoreCheck } from "./fixture.ts"

export const wakingChecks = (otherNode: Context.Context<Wakeups> | undefined): ReadonlyArray<StoreCheck> => [
  {
    name: "wakeups",
    promise: "the stream of hints stays open, and there is a time to poll by",
    *run({ port, id }) {
      const wakeups = yield* port(Wakeups)
      const listening = yield* Effect.forkScoped(Stream.runDrain(wakeups.hints))
      wakeups.announce({ taskId: id("a"), version: 2, waiting: false })
      const hasEnded = Effect.map(Effect.timeoutOption(Fiber.await(listening), 20), Option.isSome)
      yield* expect("asking whether the hints have ended", hasEnded, false)
      const isPositive = Number.isFinite(wakeups.pollMillis) && wakeups.pollMillis > 0
      yield* expect("asking whether pollMillis is a positive number", Effect.succeed(isPositive), true)
    }
  },
  {
    name: "hints",
    promise: "another node hears a hint as it was announced",
    *run({ port, id }) {
      const wakeups = yield* port(Wakeups)
      const { hints } = Context.get(yield* present("otherNode among the options", otherNode), Wakeups)
      for (const waiting of [true, false]) {
        const hint = { taskId: id(`é ${waiting}`), version: 2 ** 40, waiting }
        const heard = Stream.runHead(
          Stream.filter(hints, (one) => one !== "missed" && one.taskId === hint.taskId)
        )
        // One hint may be lost, or come before the other node listens.
        const announcing = Effect.forever(
          Effect.delay(
            Effect.sync(() => wakeups.announce(hint)),
            20
          )
        )
        const first = Effect.timeoutOption(Effect.raceFirst(heard, announcing), "10 seconds")
        yield* expect(
          "listening",
          Effect.map(first, (one) => Option.getOrUndefined(Option.flatten(one))),
          hint
        )
      }
    }
  }
]
