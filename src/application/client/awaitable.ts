import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { CallError } from "../../ports/client-transport.ts"

/** What a user's hook may return, so that one hook suits both the Effect and the Promise client. */
export type Awaitable<A> = A | PromiseLike<A> | Effect.Effect<A, CallError>

const isEffect = <A>(value: Awaitable<A>): value is Effect.Effect<A, CallError> => Effect.isEffect(value)
const isPromise = <A>(value: A | PromiseLike<A>): value is PromiseLike<A> => Predicate.isPromiseLike(value)

/** A throw or a rejection is a defect, which the Promise client rejects with as it is. */
export const awaited = <A>(hook: () => Awaitable<A>): Effect.Effect<A, CallError> =>
  Effect.suspend(() => {
    const value = hook()
    if (isEffect(value)) return value
    return isPromise(value) ? Effect.promise(() => value) : Effect.succeed(value)
  })
