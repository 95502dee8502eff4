/** An operator's commands on SQLite, over many tasks and over a tenth as many. */
import assert from "node:assert/strict"
import { copyFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { alternate, load, settings } from "../measure.ts"
import { runCommand, scratch, script, start } from "../processes.ts"
import { comparison } from "../rows.ts"

/** A file of so many tasks that have failed after a step, or that wait for an answer. */
const storeOf = async (text, state, count) => {
  const file = join(scratch(), "tasks.db")
  const server = await start([script("durable"), `sqlite:${file}`])
  const send = async (connection, index) => {
    const message = { messageId: `${index}`, role: "ROLE_USER", parts: [{ text }] }
    const { task } = await connection.call("SendMessage", { message })
    assert.equal(task.status.state, state)
  }
  await load(server, send, { count })
  await server.stop()
  // Closing the last connection moves the write-ahead log into the file.
  const database = new DatabaseSync(file)
  database.exec("DELETE FROM a2a_workers")
  database.close()
  return { file, count }
}

const lines = (stdout) => stdout.split("\n").length - 1

const commands = [
  { name: "Retry", of: "failed", args: ["retry", "--step", "ship"], done: lines },
  { name: "Cancel", of: "waiting", args: ["cancel-tasks", "--agent", "Durable"], done: lines },
  {
    name: "Erasure",
    of: "failed",
    args: ["erase", "--owner", "", "--yes", "--json"],
    done: (stdout) => JSON.parse(stdout).tasks
  }
]

const onCopy =
  ({ file, count }, { args, done }) =>
  async () => {
    const copy = join(scratch(), "copy.db")
    copyFileSync(file, copy)
    const { stdout, ...sample } = await runCommand([...args, "--store", `sqlite:${copy}`], count)
    assert.equal(done(stdout), count)
    return sample
  }

const peaks = (samples) => samples.map(({ peakBytes }) => ({ value: peakBytes / 1e6 }))

export const operator = {
  operator: async () => {
    const many = Number(settings.million) / 10
    const storesOf = async (count) => ({
      failed: await storeOf("bug", "TASK_STATE_FAILED", count),
      waiting: await storeOf("question", "TASK_STATE_INPUT_REQUIRED", count)
    })
    const [few, all] = [await storesOf(many / 10), await storesOf(many)]
    const [ours, baseline] = [many, many / 10].map((count) => `${count.toLocaleString("en-US")} tasks`)
    const rows = []
    for (const command of commands) {
      const { small, large } = await alternate(
        { small: onCopy(few[command.of], command), large: onCopy(all[command.of], command) },
        { warmUps: 0 }
      )
      rows.push(
        comparison(`${command.name} of ${ours}, SQLite`, "ms", large, baseline, small, { atMost: 12 }),
        comparison("Its peak memory", "MB", peaks(large), baseline, peaks(small), { atMost: 1.5 })
      )
    }
    return rows
  }
}
