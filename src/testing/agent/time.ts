/**
 * The kit's time, which passes in jumps. Effect's test clock would ring each of an engine's polls and renewals on the
 * way through three days. Here a sleep that is overdue after a jump rings once, as on a laptop that has been shut.
 */
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

export interface Sleeper {
  /** Time stops at each of an agent's sleeps, and jumps over those of the engine's housekeeping. */
  readonly isAgent: boolean
  /** Its process is dead, so its sleeps do not ring. */
  readonly isFrozen: () => boolean
}

interface Alarm {
  readonly at: number
  readonly sleeper: Sleeper
  readonly ring: () => void
}

/** About now, since agents make dates from `Date.now()`, and the same for every run, so that runs can be compared. */
export const startOfTime = Date.now()

export class VirtualTime {
  #now = startOfTime
  readonly #alarms = new Set<Alarm>()

  get now(): number {
    return this.#now
  }

  /** When an agent's sleeps end. */
  get agentAlarms(): ReadonlyArray<number> {
    return this.#live().flatMap(({ at, sleeper }) => (sleeper.isAgent ? at : []))
  }

  clockFor(sleeper: Sleeper): Clock.Clock {
    const millis = () => this.#now
    const nanos = () => BigInt(Math.round(this.#now * 1_000)) * 1_000n
    return {
      currentTimeMillisUnsafe: millis,
      currentTimeMillis: Effect.sync(millis),
      currentTimeNanosUnsafe: nanos,
      currentTimeNanos: Effect.sync(nanos),
      monotonicTimeNanosUnsafe: nanos,
      monotonicTimeNanos: Effect.sync(nanos),
      sleep: (duration) => this.#sleep(sleeper, Duration.toMillis(duration))
    }
  }

  jumpTo(time: number): void {
    this.#now = time
    const due = this.#live().filter(({ at }) => at <= time)
    for (const alarm of due.sort((a, b) => a.at - b.at)) if (this.#alarms.delete(alarm)) alarm.ring()
  }

  #live(): Array<Alarm> {
    return [...this.#alarms].filter(({ sleeper }) => !sleeper.isFrozen())
  }

  #sleep(sleeper: Sleeper, millis: number): Effect.Effect<void> {
    if (millis <= 0) return Effect.yieldNow
    return Effect.callback((resume) => {
      const alarm = { at: this.#now + millis, sleeper, ring: () => resume(Effect.void) }
      this.#alarms.add(alarm)
      return Effect.sync(() => void this.#alarms.delete(alarm))
    })
  }
}
