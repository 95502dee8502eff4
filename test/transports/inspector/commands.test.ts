import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished } from "vitest"
import { Agent } from "../../../src/index.ts"
import { halt } from "../../../src/operator.ts"
import { query } from "../../support/databases.ts"
import { command, run, serve, spawnNode, sqliteStore } from "../../support/process.ts"
import { message, result } from "../../support/rpc.ts"
import { apiOf, inspected } from "./support.ts"

it("shows a server's memory store with serve --inspector", async () => {
  const server = await serve(["--demo", "--store", "memory", "--inspector"])
  const [, url] = await server.printed(/The inspector is at (\S+)\n/)
  const { task } = await result(server.url, "SendMessage", { message: message("hello") })
  expect((await apiOf(url).api("tasks")).tasks).toMatchObject([{ id: task.id, title: "hello" }])
  expect(await server.stop("SIGTERM")).toBe(0)
})

const inShell = ({ command: line }) =>
  promisify(execFile)("bash", [
    "-c",
    `node=("$@"); a2a-ledger() { "\${node[@]}" "$@"; }; ${line}`,
    "bash",
    process.execPath,
    ...command
  ])

it("shows commands that do what they say, whatever the names in them", async () => {
  const odd = "-it's\n$HOME"
  const agent = Agent.make({
    name: odd,
    description: "",
    onCrash: "resume",
    run: (turn) =>
      turn.text === "fail" ? turn.step(odd, Effect.fail(new Error(odd))) : Effect.asVoid(turn.waitFor("-go"))
  })
  const { api, send, run } = await inspected({ agent, store: sqliteStore() })
  const start = (text) => send({ message: message(text), configuration: { returnImmediately: true } })
  const [failed, signaled, canceled] = [await send("fail"), await start("wait"), await start("wait")]
  const report = (taskId) => api("report", { taskId })
  await expect.poll(async () => (await report(signaled)).remedies).toHaveLength(1)

  const [{ causes }, { remedies }, { actions }] = [
    await api("overview"),
    await report(signaled),
    await report(canceled)
  ]
  await Promise.all([causes[0].actions[0], remedies[0], actions[0]].map(inShell))
  expect((await report(failed)).retriedAs).toBeDefined()
  expect((await report(canceled)).head.state).toBe("canceled")
  await expect.poll(async () => (await report(signaled)).head.state).toBe("completed")

  await run(halt({ agent: odd, tenant: "" }))
  await inShell((await api("overview")).halts[0].actions[0])
  expect((await api("overview")).halts).toEqual([])
})

it("lists a damaged task, and does not log it at every poll", async () => {
  const store = sqliteStore()
  const { send, stop } = await inspected({ store })
  const taskId = await send("fail")
  await stop()
  await query(store, "DELETE FROM a2a_snapshots")
  await query(store, "UPDATE a2a_commits SET body = '{' WHERE body LIKE '%FAILED%'")
  const inspector = spawnNode([...command, "inspect", "--store", store])
  onTestFinished(() => inspector.stop())
  const [url] = await inspector.printed(/http\S+(?=\n)/)
  const { api } = apiOf(url)
  expect((await api("tasks")).tasks).toMatchObject([{ id: taskId, state: "failed" }])
  expect(await api("overview")).toMatchObject({ causes: [], otherFailures: 1 })
  expect((await api("report", { taskId })).notice).toContain("is damaged")
  await inspector.stop("SIGINT")
  expect(inspector.output.stdout + inspector.output.stderr).not.toContain(taskId)
})

it("creates no database to inspect", async () => {
  const store = sqliteStore()
  expect(await run(["inspect", "--store", store])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("there is no such file")
  })
  expect(existsSync(store.replace("sqlite:", ""))).toBe(false)
})
