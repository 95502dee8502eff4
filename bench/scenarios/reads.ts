import assert from "node:assert/strict"
import { alternate, load } from "../measure.ts"
import { ledger, sdk } from "../processes.ts"
import { comparison } from "../rows.ts"
import { echo, random } from "../work.ts"

/** Sends `count` echoes, and adds their ids to `ids`. */
export const fill = (server, count, ids) =>
  load(server, async (connection, index) => ids.push((await echo()(connection, index)).id), { count })

export const getAny = (ids) => async (connection) => {
  const id = random.pick(ids)
  const task = await connection.call("GetTask", { id })
  assert.ok(task.id === id && task.artifacts.length === 1, "GetTask gave another task")
}

const stored = 2_000

const listPage = async (connection) => {
  const { tasks, totalSize } = await connection.call("ListTasks", { pageSize: 50 })
  assert.deepEqual([tasks.length, totalSize], [50, stored])
}

const onStore = (kind, name) => async () => {
  const [ours, theirs] = [
    { server: await ledger(kind), ids: [] },
    { server: await sdk(kind), ids: [] }
  ]
  for (const { server, ids } of [ours, theirs]) await fill(server, stored, ids)
  const get = await alternate({
    ours: () => load(ours.server, getAny(ours.ids)),
    theirs: () => load(theirs.server, getAny(theirs.ids))
  })
  const list = await alternate({
    ours: () => load(ours.server, listPage),
    theirs: () => load(theirs.server, listPage)
  })
  return [
    comparison(`GetTask, ${name}`, "/s", get.ours, `SDK, ${name}`, get.theirs, { atLeast: 2 }),
    comparison(`ListTasks, 50 of 2,000, ${name}`, "/s", list.ours, `SDK, ${name}`, list.theirs, {
      atLeast: 2
    })
  ]
}

export const reads = {
  "read-memory": onStore("memory", "memory"),
  "read-sqlite": onStore("sqlite", "SQLite"),
  "read-postgres": onStore("postgres", "PostgreSQL"),
  "read-mysql": onStore("mysql", "MariaDB")
}
