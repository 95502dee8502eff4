/** An agent that is its own child, for real processes. `CHILD_URL` is where it is reached. */
import { once } from "node:events"
import { appendFileSync } from "node:fs"
import { connect, textOf } from "a2a-ledger/client"
import { agent } from "a2a-ledger/promise"

const { CHILD_URL, NOTES } = process.env

export default agent({
  name: "Cohosted",
  description: "Delegates what follows a first word",
  onCrash: process.env.ON_CRASH ?? "resume",
  async run(turn) {
    const [word, ...rest] = turn.text.split(" ")
    if (word === "echo") return rest.join(" ")
    if (word === "hold") return once(turn.signal, "abort").then(() => "aborted")
    if (word === "draining") {
      await turn.status("Ready")
      if (process.env.IS_FIRST)
        await new Promise((resolve) => process.once("SIGTERM", () => setImmediate(resolve)))
    }
    const child = await turn.delegate("work", await connect(CHILD_URL), rest.join(" "))
    if (word !== "relay") return textOf(await child.result())
    for await (const event of child.events) await turn.status(`Relaying ${child.taskId}${textOf(event)}`)
  },
  onCancel: ({ task }) => appendFileSync(NOTES, `${task.id}\n`)
})
