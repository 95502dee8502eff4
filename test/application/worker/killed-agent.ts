/** Prints each thing that it does to the outside. It stalls where it is to be killed, until `RESUMED` is set. */
import { raise, styles } from "./styles.ts"

const stories = {
  *race(turn, { act, race, code, pause }) {
    const slow = code(function* () {
      yield pause(100)
      return "slow"
    })
    // A compensation lets an Effect's loser finish too, so that the log holds both.
    const compensate = code(function* () {})
    const winner = yield race([turn.step("slow", slow, { compensate }), act("fast")])
    yield act(`book ${winner}`)
    yield turn.step("settle", slow)
    return winner
  },
  *declined(turn, { act, call }) {
    try {
      yield turn.step(
        "charge",
        call(() => (process.env.RESUMED ? console.log("charged") : raise(new Error("No"))))
      )
      return "charged"
    } catch {
      return yield act("release")
    }
  },
  *values(turn, { call }) {
    const cart = { items: [1, undefined] }
    const value = yield turn.step(
      "cart",
      call(() => cart)
    )
    cart.items.push(3)
    value.items.push(4)
    return `${value.items[1]} ${value.items.length}`
  },
  *deploy(_, { act }) {
    return yield act("pay")
  }
}

const [effect, promise] = styles.map(([name, agentOf]) =>
  agentOf(
    function* (turn, tools) {
      const print = (what) => console.log(`${turn.taskId}: ${what}`)
      const act = (what) =>
        turn.step(
          what,
          tools.call(() => (print(what), what))
        )
      const result = yield* stories[turn.text](turn, { ...tools, act })
      print(`came to ${result}`)
      if (!process.env.RESUMED) yield turn.step("stall", () => tools.pause("1 hour"))
      return result
    },
    { name, resumeVersion: process.env.VERSION }
  )
)

export default effect
export const options = { tenants: { async: promise } }
