/** Served by the memory tests. The text of a message's first part says what it does. */
import { readFileSync } from "node:fs"
import { Agent } from "a2a-ledger"
import * as Effect from "effect/Effect"

export const options = {
  authorize: process.env.AUTHORIZE ? ({ task }) => task?.artifacts?.length !== 2 : undefined
}

// On Linux, `maxRSS` starts from that of the process which spawned this one.
const peakKilobytes = () =>
  process.platform === "linux"
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1])
    : process.resourceUsage().maxRSS

export default Agent.make({
  name: "Heavy",
  description: "Writes as much as it is asked to",
  onCrash: "resume",
  run: Effect.fnUntraced(function* (turn) {
    const [verb, amount] = turn.message.parts[0].text.split(" ")
    const count = Number(amount)
    if (verb === "peak") return yield* turn.complete(String(peakKilobytes() / 1024))
    if (verb === "echo") return yield* turn.artifact("answer", turn.message.parts)
    if (verb === "write" || verb === "park") yield* turn.artifact("answer", "x".repeat(count))
    if (verb === "values") yield* turn.artifact("answer", [{ data: Array(count).fill({}) }])
    if (verb === "finish") yield* turn.complete([{ data: Array(count).fill(0) }])
    if (verb === "sleep") yield* Effect.sleep(count)
    if (verb === "park" || verb === "ask") yield* turn.ask("And then?")
  })
})
