import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"

/** Counts work in progress, so that a node can wait for all of it to end. */
export class WaitGroup {
  count = 0
  /** Also counts the work that has ended. */
  entered = 0
  readonly #idle = Latch.makeUnsafe(true)
  readonly idle: Effect.Effect<void> = this.#idle.await

  readonly enter = () => {
    this.count++
    this.entered++
    this.#idle.closeUnsafe()
  }

  readonly leave = () => {
    if (--this.count === 0) this.#idle.openUnsafe()
  }

  during<A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.acquireUseRelease(
      Effect.sync(this.enter),
      () => effect,
      () => Effect.sync(this.leave)
    )
  }
}
