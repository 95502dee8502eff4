// The demo agent's echo as an async function, and its `chunks N` as an async generator.
import { agent } from "a2a-ledger/promise"

async function* chunks(count) {
  for (let index = 0; index < count; index++) yield `chunk-${index} `
}

const echo = async ({ text }) => text

export default agent({
  name: "Async",
  description: "",
  run: (turn) => (turn.text.startsWith("chunks ") ? chunks(Number(turn.text.slice(7))) : echo(turn))
})
