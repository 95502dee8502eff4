/** Two nodes on one database. */
import { setMaxListeners } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { defer } from "../clean-up.ts"
import { bindings } from "../clients/bindings.ts"
import { query } from "../databases.ts"
import { alternate, median, stopwatch } from "../measure.ts"
import { ledger, startLedger } from "../processes.ts"
import { comparison, figure } from "../rows.ts"
import { ask, message, now } from "../work.ts"
import { subscribe } from "./streams.ts"

export const connect = async (server) => {
  const connection = await bindings.jsonrpc(server)
  defer(connection.close)
  return connection
}

export const begin = async (connection, text) =>
  (
    await connection.call("SendMessage", {
      message: message(text),
      configuration: { returnImmediately: true }
    })
  ).task.id

/** What an idle node asks of MariaDB. */
export const statementsPerSecond = async ({ store }) => {
  const asked = async () => Number((await query(store, "SHOW GLOBAL STATUS LIKE 'Questions'"))[0][0].Value)
  const before = await asked()
  await sleep(10_000)
  return { value: ((await asked()) - before) / 10 }
}

export const nodes = {
  "nodes-latency": async () => {
    const owner = await ledger("postgres")
    const other = await startLedger(owner.store)
    const [toOwner, toOther] = [await connect(owner), await connect(other)]
    const { commit, event, cancel } = await alternate({
      // Each step waits for one commit. They come as far apart as the events do, so that neither finds a warmer machine.
      commit: async () => {
        const { task } = await toOwner.send(message("commits 100 10"))
        return { value: median(task.artifacts[0].parts[0].data) }
      },
      event: async () => {
        const delays = []
        const { ended } = await subscribe(
          other,
          await begin(toOwner, "ticks 100 10"),
          ({ artifactUpdate }) => {
            if (artifactUpdate) delays.push(now() - Number(artifactUpdate.artifact.parts[0].text))
          }
        )
        await ended
        return { value: median(delays) }
      },
      cancel: async () => {
        const delays = []
        for (let round = 0; round < 50; round++) {
          const id = await begin(toOwner, "hold")
          await sleep(10)
          const interrupted = owner.printed(new RegExp(`interrupted ${id}`))
          delays.push(
            (await stopwatch(() => Promise.all([toOther.call("CancelTask", { id }), interrupted]))).value
          )
        }
        return { value: median(delays) }
      }
    })
    return [
      comparison(
        "From emission to a subscriber on another node, PostgreSQL",
        "ms",
        event,
        "one commit",
        commit,
        { atMost: 5 }
      ),
      comparison(
        "From a cancel on another node to the interrupted turn",
        "ms",
        cancel,
        "one commit",
        commit,
        { atMost: 5 }
      )
    ]
  },
  "nodes-idle": async () => {
    const server = await ledger("mysql")
    const connection = await connect(server)
    const leaving = new AbortController()
    setMaxListeners(0, leaving.signal)
    defer(() => leaving.abort())
    for (let count = 0; count < 500; count++)
      await subscribe(server, (await ask(connection)).id, () => {}, leaving.signal)
    return [
      figure(
        "Statements of an idle, polling node with 500 subscribers, MariaDB",
        "/s",
        [await statementsPerSecond(server)],
        { atMost: 6 }
      )
    ]
  }
}
