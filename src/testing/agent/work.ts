/** Follows an agent's steps while they work: what they do to the outside, and whether they wait on the clock. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { enclosingTurn } from "../../ports/agent/enclosing-turn.ts"

/** A try of a step, a compensation, or `onCancel`. */
export interface Work {
  /** A crash has come before the agent got its outcome, so it may rightly be done again. */
  readonly wasCutShort: () => boolean
  /** How many sleeps, waits and inner steps it is in. In none, it is waiting for something real. */
  parked: number
  /** The real time that it has been given. */
  realMillis: number
}

export const CurrentWork = Context.Reference<Work | undefined>("a2a-ledger/testing/CurrentWork", {
  defaultValue: () => undefined
})

export const OnEffect = Context.Reference<(name: string, work: Work | undefined) => void>(
  "a2a-ledger/testing/OnEffect",
  { defaultValue: () => () => {} }
)

/**
 * Call it from a stand-in for an outside service, and the kit counts how often the agent has that effect.
 *
 * @example
 * import { noteEffect } from "a2a-ledger/testing"
 *
 * const charge = async (amount: number) => noteEffect("charge")
 */
export const noteEffect = (name: string): void => {
  const services = enclosingTurn.getStore()?.services ?? Fiber.getCurrent()?.context
  if (services) Context.get(services, OnEffect)(name, Context.get(services, CurrentWork))
}

/** Marks the work that runs `effect` as waiting for the engine or the clock meanwhile. */
export const parking = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const work = fiber.getRef(CurrentWork)
    if (work === undefined) return effect
    work.parked++
    return Effect.ensuring(
      effect,
      Effect.sync(() => work.parked--)
    )
  })
