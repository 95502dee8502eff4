import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { Message, TaskState } from "@a2a-js/sdk"
import { ClientFactory } from "@a2a-js/sdk/client"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { run, scratch, serve, startServer } from "../support/process.ts"
import { answerOf, message, pieces } from "../support/rpc.ts"

const oneLine = (text) => expect.stringMatching(new RegExp(`^a2a-ledger: [^\\n]*${text}[^\\n]*\\n$`))

describe("serve --demo", () => {
  let server
  beforeAll(async () => {
    server = await startServer(["--demo"], { env: { A2A_STORE: "memory" } })
  })
  afterAll(() => server.stop())

  it("prints a curl line that works", async () => {
    const [line] = await server.printed(/curl .*/)
    expect(answerOf(JSON.parse(execFileSync("sh", ["-c", line], { encoding: "utf8" })).result.task)).toBe(
      "hello"
    )
  })

  it("lets the official client send, stream, answer a question, list and cancel", async () => {
    const client = await new ClientFactory().createFromUrl(server.url)
    const say = (text, details = {}) => Message.fromJSON(message(text, { contextId: "official", ...details }))
    const textOf = ({ parts }) => parts.map(({ content }) => content.value).join("")

    expect(textOf((await client.sendMessage({ message: say("hi") })).artifacts[0])).toBe("hi")

    const streamed = await Array.fromAsync(
      client.sendMessageStream({ message: say("chunks 3") }),
      ({ payload }) => payload
    )
    const chunks = streamed.filter(({ $case }) => $case === "artifactUpdate")
    expect(chunks.map(({ value }) => textOf(value.artifact)).join("")).toBe(pieces("chunk", 3))
    expect(streamed.at(-1).value.status.state).toBe(TaskState.TASK_STATE_COMPLETED)

    const asked = await client.sendMessage({ message: say("ask") })
    expect(asked.status.state).toBe(TaskState.TASK_STATE_INPUT_REQUIRED)
    const answered = await client.sendMessage({ message: say("this", { taskId: asked.id }) })
    expect([answered.id, textOf(answered.artifacts[0]), answered.history.length]).toEqual([
      asked.id,
      "this",
      3
    ])

    const sleeping = await client.sendMessage({
      message: say("sleep 60000"),
      configuration: { returnImmediately: true }
    })
    expect((await client.cancelTask({ id: sleeping.id })).status.state).toBe(TaskState.TASK_STATE_CANCELED)

    const { tasks, totalSize } = await client.listTasks({
      contextId: "official",
      status: TaskState.TASK_STATE_UNSPECIFIED
    })
    expect([totalSize, tasks[0].id]).toEqual([4, sleeping.id])
  })

  it("says in one line that a port is taken", async () => {
    const args = ["serve", "--demo", "--store", "memory", "--port", new URL(server.url).port]
    expect(await run(args)).toEqual({ code: 1, stdout: "", stderr: oneLine("in use") })
  })
})

it.each([
  [["serve"], {}, "module to serve or --demo"],
  [["serve", "--demo", "--prot", "1"], {}, "--prot"],
  [["serve", "--demo"], { A2A_LEASE: "15" }, "--lease.*15s"],
  [["serve", "missing.js"], {}, "no such file"],
  [["serve", "vitest.config.ts"], {}, "default export"]
])("refuses %j in one line", async (args, env, why) => {
  const { code, stdout, stderr } = await run(args, { env })
  expect({ failed: code > 0, stdout, stderr }).toEqual({ failed: true, stdout: "", stderr: oneLine(why) })
})

const withDatabase = (file, statement) => {
  const database = new DatabaseSync(file)
  database.exec(statement)
  database.close()
}

it.each([
  [
    "unreadable",
    (file) => writeFileSync(file, "These are notes, and no database.\n".repeat(9)),
    "not a database"
  ],
  ["foreign", (file) => withDatabase(file, "CREATE TABLE invoices (id)"), "other program"],
  [
    "newer",
    async (file) => {
      expect(await (await serve(["--demo", "--store", `sqlite:${file}`])).stop("SIGTERM")).toBe(0)
      withDatabase(file, "UPDATE a2a_migrations SET migration_id = migration_id + 2")
    },
    "upgrade"
  ]
])("refuses a database that is %s, and leaves it as it was", async (_, make, why) => {
  const file = join(scratch(), "given.db")
  await Promise.resolve(make(file))
  const before = readFileSync(file)
  expect(await run(["serve", "--demo", "--store", `sqlite:${file}`])).toMatchObject({
    code: 1,
    stderr: oneLine(why)
  })
  expect(readFileSync(file).equals(before)).toBe(true)
})
