import * as Effect from "effect/Effect"

/** Fails with the signal's reason once it is aborted: how code without Effect stops an effect. */
export const failOnAbort = (signal: AbortSignal) =>
  Effect.callback<never, unknown>((resume) => {
    const fail = () => resume(Effect.fail(signal.reason))
    if (signal.aborted) fail()
    signal.addEventListener("abort", fail)
    return Effect.sync(() => signal.removeEventListener("abort", fail))
  })

/** Also works in a finalizer, where nothing could otherwise be interrupted. */
export const waitAtMost = (millis: number, effect: Effect.Effect<unknown>) =>
  Effect.timeoutOption(Effect.interruptible(effect), millis)
