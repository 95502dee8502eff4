/**
 * Writes an agent once for both styles. Its code is a generator that yields what it would `yield*` or `await`, and
 * in which try/catch meets failures. `code` makes the same of a step's work.
 */
import { Duration, Effect } from "effect"
import { Agent } from "../../../src/index.ts"
import { agent } from "../../../src/promise.ts"
import { startOfTime } from "../../../src/testing/agent/time.ts"

const description = { name: "Test", description: "", onCrash: "resume" }

const toEffect =
  (body) =>
  (...args) =>
    Effect.suspend(() => {
      const steps = body(...args)
      const advance = (method, input) =>
        Effect.flatMap(
          Effect.try({ try: () => steps[method](input), catch: (error) => error }),
          ({ done, value }) =>
            done
              ? Effect.succeed(value)
              : Effect.matchEffect(value, {
                  onSuccess: (result) => advance("next", result),
                  onFailure: (error) => advance("throw", error)
                })
        )
      return advance("next")
    })

const toAsync =
  (body) =>
  async (...args) => {
    const steps = body(...args)
    let next = steps.next()
    while (!next.done)
      next = await Promise.resolve(next.value).then(
        (result) => steps.next(result),
        (error) => steps.throw(error)
      )
    return next.value
  }

const effectStyle = (body, { onCancel, ...details } = {}) =>
  Agent.make({
    ...description,
    ...details,
    onCancel: onCancel && ((canceled) => Effect.map(canceled.steps, onCancel)),
    run: Effect.fnUntraced(function* (turn) {
      const clock = yield* Effect.clockWith(Effect.succeed)
      const answer = yield* toEffect(body)(turn, {
        code: toEffect,
        call:
          (work) =>
          (...args) =>
            Effect.try({ try: () => work(...args), catch: (error) => error }),
        now: () => clock.currentTimeMillisUnsafe() - startOfTime,
        pause: Effect.sleep,
        race: Effect.raceAllFirst,
        all: (effects) => Effect.all(effects, { concurrency: "unbounded" })
      })
      if (answer !== undefined) yield* turn.artifact("answer", answer)
    })
  })

const asyncStyle = (body, { onCancel, ...details } = {}) =>
  agent({
    ...description,
    ...details,
    onCancel: onCancel && (async (canceled) => onCancel(await canceled.steps())),
    run: async (turn) => {
      const clock = await turn.run(Effect.clockWith(Effect.succeed))
      return toAsync(body)(turn, {
        code: toAsync,
        call: (work) => work,
        now: () => clock.currentTimeMillisUnsafe() - startOfTime,
        // Like most real calls, it knows nothing of any signal.
        pause: (duration) => Effect.runPromise(clock.sleep(Duration.fromInputUnsafe(duration))),
        race: (promises) => Promise.race(promises),
        all: (promises) => Promise.all(promises)
      })
    }
  })

export const styles = [
  ["an Effect agent", effectStyle],
  ["an async agent", asyncStyle]
]

export const raise = (error) => {
  throw error
}
