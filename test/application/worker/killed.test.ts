/** Steps on real processes that are killed. */
import { join } from "node:path"
import { expect, it } from "vitest"
import { serve, sqliteStore } from "../../support/process.ts"
import { answerOf, message, result } from "../../support/rpc.ts"
import { stateOf } from "./support.ts"

const start = (store, env = {}, flags = []) =>
  serve([join(import.meta.dirname, "killed-agent.ts"), "--store", store, "--lease", "600ms", ...flags], {
    env
  })

/** Starts each story in both styles, and waits until all have come to where they stall. */
const stall = (server, stories) =>
  Promise.all(
    [undefined, "async"].flatMap((tenant) =>
      stories.map(async (story) => {
        const request = { tenant, message: message(story), configuration: { returnImmediately: true } }
        const { id } = (await result(server.url, "SendMessage", request)).task
        await server.printed(new RegExp(`${id}: came to`))
        return { id, tenant, story }
      })
    )
  )

const expectAnswer = (server, { id, tenant }, answer) =>
  expect
    .poll(async () => {
      const task = await result(server.url, "GetTask", { id, tenant })
      return [stateOf(task), answerOf(task)]
    })
    .toEqual(["COMPLETED", answer])

const printedFor = (server, { id }) =>
  server.output.stdout.split("\n").flatMap((line) => (line.startsWith(id) ? line.slice(id.length + 2) : []))

it("keeps a race's winner, a failed charge and a step's value through SIGKILL", async () => {
  const stories = {
    race: { before: ["fast", "book fast"], answer: "fast" },
    declined: { before: ["release"], answer: "release" },
    values: { before: [], answer: "null 3" }
  }
  const store = sqliteStore()
  const first = await start(store)
  const tasks = await stall(first, Object.keys(stories))
  await first.stop("SIGKILL")

  const second = await start(store, { RESUMED: "1" })
  for (const task of tasks) {
    const { before, answer } = stories[task.story]
    await expectAnswer(second, task, answer)
    expect(printedFor(first, task)).toEqual([...before, `came to ${answer}`])
    await expect.poll(() => printedFor(second, task)).toEqual([`came to ${answer}`])
  }
  expect(second.output.stdout).not.toContain("charged")
})

it("hands a stopping node's tasks to a node of their version, and not to a newer one", async () => {
  const store = sqliteStore()
  const a = await start(store, { VERSION: "1" }, ["--drain", "0ms"])
  const tasks = await stall(a, Array(3).fill("deploy"))
  const [b, c] = await Promise.all(["1", "2"].map((VERSION) => start(store, { VERSION, RESUMED: "1" })))
  expect(await a.stop("SIGTERM")).toBe(0)

  for (const task of tasks) {
    await expectAnswer(c, task, "pay")
    await expect.poll(() => printedFor(b, task)).toEqual(["came to pay"])
    expect(printedFor(c, task)).toEqual([])
  }
})
