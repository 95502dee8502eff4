import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import {
  type A2AError,
  Forbidden,
  RateLimited,
  Unauthenticated,
  Unavailable
} from "../domain/protocol/errors.ts"

/** What a user's hook may give: a value, a promise or an effect. */
export type HookResult<A> = A | Promise<A> | Effect.Effect<A, A2AError>

const refusals = [Unauthenticated, Forbidden, RateLimited, Unavailable]

const isRefusal = (thrown: unknown): thrown is A2AError => refusals.some((kind) => thrown instanceof kind)

const isEffect = <A>(result: HookResult<A>): result is Effect.Effect<A, A2AError> => Effect.isEffect(result)

const isPromise = <A>(result: A | Promise<A>): result is Promise<A> => Predicate.isPromise(result)

/** Runs a hook. A refusal that it throws reaches the caller; anything else that it throws is a defect. */
export const runHook = <A>(hook: () => HookResult<A>): Effect.Effect<A, A2AError> =>
  Effect.suspend(() => {
    const result = hook()
    if (isEffect(result)) return result
    return isPromise(result) ? Effect.promise(() => result) : Effect.succeed(result)
  }).pipe(Effect.catchDefect((thrown) => (isRefusal(thrown) ? Effect.fail(thrown) : Effect.die(thrown))))
