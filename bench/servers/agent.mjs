// The demo agent, and `ticks N MS`: chunks on a fixed schedule, each holding the time at which it was emitted.
import * as Effect from "effect/Effect"
import demo from "../../dist/demo.js"

const now = () => performance.timeOrigin + performance.now()

const ticks = Effect.fnUntraced(function* (turn, count, millis) {
  const start = now()
  for (let tick = 1; tick <= count; tick++) {
    yield* Effect.sleep(Math.max(1, start + tick * millis - now()))
    yield* turn.append("answer", `${now()} `)
  }
})

export default {
  ...demo,
  run: (turn) => {
    const [, count, millis] = /^ticks (\d+) (\d+)$/.exec(turn.text) ?? []
    return count ? ticks(turn, Number(count), Number(millis)) : demo.run(turn)
  }
}
