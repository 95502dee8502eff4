// The demo agent, with three more verbs for what can be timed only from inside.
import * as Effect from "effect/Effect"
import demo from "../../dist/demo.js"

const now = () => performance.timeOrigin + performance.now()

const verbs = {
  /** Chunks on a fixed schedule, each holding the time at which it was due, so that falling behind shows as latency. */
  ticks: Effect.fnUntraced(function* (turn, count, millis) {
    const start = now()
    for (let tick = 1; tick <= count; tick++) {
      const early = start + tick * millis - now()
      if (early > 0) yield* Effect.sleep(early)
      yield* turn.append("answer", `${start + tick * millis} `)
    }
  }),
  /** How long each of so many empty steps waited for its commit. */
  commits: Effect.fnUntraced(function* (turn, count, millis) {
    const data = []
    for (let step = 0; step < count; step++) {
      const start = yield* Effect.delay(Effect.sync(now), millis)
      yield* turn.step(`${step}`, Effect.void)
      data.push(now() - start)
    }
    yield* turn.artifact("answer", { data })
  }),
  /** Runs until it is interrupted, and ends at once when it is resumed. */
  hold: (turn) =>
    turn.attempt > 1
      ? Effect.void
      : Effect.onInterrupt(Effect.never, () => Effect.sync(() => console.log(`interrupted ${turn.taskId}`)))
}

export default {
  ...demo,
  run: (turn) => {
    const [, verb, count, millis] = /^(ticks|commits|hold)(?: (\d+) (\d+))?$/.exec(turn.text) ?? []
    return verb ? verbs[verb](turn, Number(count), Number(millis)) : demo.run(turn)
  }
}
