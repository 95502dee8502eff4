/** An agent with no Effect in it. Kill it in mid-count and start it again: it goes on where it was. */
import { setTimeout as sleep } from "node:timers/promises"
import { agent, serve } from "a2a-ledger/promise"

const counter = agent({
  name: "Counter",
  description: "Counts slowly to the number that it is given",
  onCrash: "resume",
  async run(turn) {
    const last = Number(turn.text)
    if (!Number.isInteger(last)) return turn.ask("Up to which number?")
    for (let number = 1; number <= last; number++) {
      await turn.step(`count-${number}`, async () => {
        await sleep(200, undefined, { signal: turn.signal })
        await turn.append("answer", `${number} `)
      })
    }
  }
})

const { url, close } = await serve(counter, {
  store: "sqlite:counter.db",
  port: Number(process.env.PORT ?? 4100)
})
process.once("SIGTERM", () => void close())
console.log(`Listening on ${url}`)
