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

const listPage = (filterOf) => async (connection, index) => {
  const { tasks, totalSize } = await connection.call("ListTasks", { pageSize: 50, ...filterOf(index) })
  assert.deepEqual([tasks.length, totalSize], [50, stored])
}

const noFilter = () => ({})

/** Passes every task, but leaves no two calls with a count to share. */
const ownFilter = (index) => ({ statusTimestampAfter: new Date(1e12 + index).toISOString() })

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
  const listing = (filterOf) =>
    alternate({
      ours: () => load(ours.server, listPage(filterOf)),
      theirs: () => load(theirs.server, listPage(filterOf))
    })
  const [list, filtered] = [await listing(noFilter), await listing(ownFilter)]
  return [
    comparison(`GetTask, ${name}`, "/s", get.ours, `SDK, ${name}`, get.theirs, { atLeast: 2 }),
    comparison(`ListTasks, 50 of 2,000, ${name}`, "/s", list.ours, `SDK, ${name}`, list.theirs, {
      atLeast: 2
    }),
    comparison(
      `ListTasks, each with its own filter, ${name}`,
      "/s",
      filtered.ours,
      `SDK, ${name}`,
      filtered.theirs
    )
  ]
}

export const reads = {
  "read-memory": onStore("memory", "memory"),
  "read-sqlite": onStore("sqlite", "SQLite"),
  "read-postgres": onStore("postgres", "PostgreSQL"),
  "read-mysql": onStore("mysql", "MariaDB")
}
