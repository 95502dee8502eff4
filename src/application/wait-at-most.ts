import * as Effect from "effect/Effect"

/** Also works in a finalizer, where nothing could otherwise be interrupted. */
export const waitAtMost = (millis: number, effect: Effect.Effect<unknown>) =>
  Effect.timeoutOption(Effect.interruptible(effect), millis)
