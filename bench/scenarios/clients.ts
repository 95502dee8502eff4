import { join } from "node:path"
import { alternate } from "../measure.ts"
import { ledger, runNode, sdk } from "../processes.ts"
import { comparison } from "../rows.ts"
import { echo } from "../work.ts"
import { race } from "./sends.ts"

const cpuScript = join(import.meta.dirname, "../clients/cpu.mjs")

export const clients = {
  "client-cpu": async () => {
    const { url } = await ledger("memory")
    const cpuOf = (name) => async () => ({
      value: Number((await runNode([cpuScript, name, url, "3000"])).stdout)
    })
    const { ours, theirs } = await alternate(
      { ours: cpuOf("promise"), theirs: cpuOf("official") },
      { warmUps: 0 }
    )
    return [
      comparison("Client CPU for each call, Promise facade", "µs", ours, "SDK client", theirs, {
        atMost: 0.5
      })
    ]
  },
  adapters: async () => {
    const servers = {
      async: await ledger("sqlite", { agent: "async" }),
      adapted: await ledger("sqlite", { agent: "adapted" }),
      theirs: await sdk("memory")
    }
    const { async, adapted, theirs } = await race(servers, echo())
    return [
      comparison("Send to an async function, SQLite", "/s", async, "SDK, memory", theirs),
      comparison("Send to the SDK's executor on this engine, SQLite", "/s", adapted, "SDK, memory", theirs)
    ]
  }
}
