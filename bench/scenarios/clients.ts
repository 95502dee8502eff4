import assert from "node:assert/strict"
import { join } from "node:path"
import { alternate, load, stopwatch } from "../measure.ts"
import { command, ledger, migrateSdk, runNode, script, sdk, start, storeUrl } from "../processes.ts"
import { comparison } from "../rows.ts"
import { echo } from "../work.ts"
import { race } from "./sends.ts"

const cpuScript = join(import.meta.dirname, "../clients/cpu.mjs")

const pick = (samples, field) => samples.map((sample) => ({ value: sample[field] }))

const firstAnswer = async (args) => {
  let server
  const sample = await stopwatch(async () =>
    load((server = await start(args)), echo(), { connections: 1, count: 1 })
  )
  await server.stop()
  return sample
}

export const clients = {
  "client-cpu": async () => {
    const { url } = await ledger("memory")
    const cpuOf = (name) => async () =>
      JSON.parse((await runNode([cpuScript, name, url, "3000", "50000"])).stdout)
    const { ours, theirs } = await alternate(
      { ours: cpuOf("promise"), theirs: cpuOf("official") },
      { warmUps: 0 }
    )
    return ["call", "event"].map((what) =>
      comparison(
        `Client CPU for each ${what}, Promise facade`,
        "µs",
        pick(ours, what),
        "SDK client",
        pick(theirs, what),
        { atMost: 0.5 }
      )
    )
  },
  "start-client": async () => {
    const { url } = await ledger("memory")
    const { ours, theirs } = await alternate(
      {
        ours: () =>
          stopwatch(async () =>
            assert.match((await runNode([command, "send", url, "hello"])).stdout, /hello/)
          ),
        theirs: () => stopwatch(() => runNode([cpuScript, "official", url, "1"]))
      },
      { rounds: 7 }
    )
    return [comparison("The `send` command, start to end", "ms", ours, "SDK client", theirs, { atMost: 2 })]
  },
  "start-server": async () => {
    const [ourStore, theirStore] = [await storeUrl("sqlite"), await storeUrl("sqlite")]
    await migrateSdk(theirStore)
    const { program, served, theirs } = await alternate(
      {
        program: () => firstAnswer([script("program"), ourStore]),
        served: () => firstAnswer([command, "serve", script("async"), "--port", "0", "--store", ourStore]),
        theirs: () => firstAnswer([script("sdk"), "--store", theirStore])
      },
      { rounds: 7 }
    )
    return [
      comparison("Start to first answer, a program on SQLite", "ms", program, "SDK, SQLite", theirs, {
        atMost: 1
      }),
      comparison("Start to first answer, the `serve` command", "ms", served, "SDK, SQLite", theirs, {
        atMost: 1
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
