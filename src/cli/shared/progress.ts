import * as Effect from "effect/Effect"

const width = 30
const eraseLine = "\r\u001b[K"

const bar = (done: number, total: number) => {
  const share = Math.min(1, done / total)
  const filled = "█".repeat(Math.round(share * width)).padEnd(width, "░")
  return `${filled} ${Math.floor(share * 100)}%  ${done.toLocaleString("en")} of ${total.toLocaleString("en")}`
}

/** A bar on standard error, if that is a terminal. `erase` makes way for other output until the next batch. */
export const showProgress = Effect.fnUntraced(function* <E, R>(
  count: Effect.Effect<number, E, R>,
  isWanted = true
) {
  // A store too large to count in time gets no bar.
  const total = isWanted && process.stderr.isTTY ? yield* Effect.orElseSucceed(count, () => 0) : 0
  if (total === 0) return { onProgress: undefined, erase: () => {} }
  const erase = () => void process.stderr.write(eraseLine)
  yield* Effect.addFinalizer(() => Effect.sync(erase))
  let done = 0
  const onProgress = (tasks: number) => void process.stderr.write(eraseLine + bar((done += tasks), total))
  return { onProgress, erase }
})
