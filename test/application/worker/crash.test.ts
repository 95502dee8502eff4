import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, vi } from "vitest"
import { failureClassOf, foldFrames } from "../../../src/index.ts"
import { root, run, scratch, serve, sqliteStore } from "../../support/process.ts"
import { answerOf, events, message, pieces, post, result } from "../../support/rpc.ts"

const ended = (url, id) =>
  vi.waitFor(
    async () => {
      const task = await result(url, "GetTask", { id })
      expect(task.status.state).toMatch(/COMPLETED|FAILED/)
      return task
    },
    { timeout: 40_000, interval: 100 }
  )

it(
  "loses no acknowledged task to SIGKILL under load, and completes each piece once",
  { timeout: 120_000 },
  async () => {
    const store = sqliteStore()
    const start = () => serve(["--demo", "--store", store, "--lease", "300ms"])
    const work = [
      ["hello", "hello"],
      ["steps 8 40", pieces("step", 8)],
      ["chunks 30 10", pieces("chunk", 30)]
    ]
    const acknowledged = new Map()

    for (let round = 0; round < 4; round++) {
      const server = await start()
      const target = acknowledged.size + 150 * (round + 1)
      const load = async (client) => {
        for (let sent = client; sent < 1_000; sent++) {
          const [text, answer] = work[sent % work.length]
          const params = { message: message(text), configuration: { returnImmediately: client % 4 > 0 } }
          const { task } = await result(server.url, "SendMessage", params)
          if (acknowledged.set(task.id, answer).size === target) void server.stop("SIGKILL")
        }
      }
      await Promise.allSettled(Array.from({ length: 16 }, (_, client) => load(client)))
      expect(acknowledged.size).toBeGreaterThanOrEqual(target)
      await server.exited
    }

    const { url } = await start()
    for (const [id, answer] of acknowledged) {
      const task = await ended(url, id)
      expect([task.status.state, answerOf(task)]).toEqual(["TASK_STATE_COMPLETED", answer])
    }
    expect(await run(["audit", "--store", store])).toMatchObject({ code: 0 })
  }
)

it("lets a stream that SIGKILL cut resume to the same task", async () => {
  const args = ["--demo", "--store", sqliteStore(), "--lease", "300ms"]
  const first = await serve(args)
  const seen = []
  for await (const event of events(
    await post(first.url, "SendStreamingMessage", { message: message("chunks 40 25") })
  )) {
    if (seen.push(event) === 6) break
  }
  await first.stop("SIGKILL")

  const { url } = await serve(args)
  const { id } = seen[0].data.result.task
  const headers = { "last-event-id": String(seen.at(-1).id) }
  const [snapshot, ...rest] = await Array.fromAsync(
    events(await post(url, "SubscribeToTask", { id }, { headers }))
  )
  expect(answerOf(snapshot.data.result.task)).toBe(pieces("chunk", 4))
  const all = [...seen, ...rest]
  expect(all.map((event) => event.id)).toEqual(all.map((_, index) => index + 1))
  const task = await result(url, "GetTask", { id })
  expect(foldFrames(all.map(({ data }) => data.result))).toEqual(task)
  expect(answerOf(task)).toBe(pieces("chunk", 40))
})

it.each([
  ["does not resume, by default", "{}", "{}", "transient"],
  [
    "resumes only under the version that began the turn",
    "{ onCrash: 'resume', resumeVersion: '1' }",
    "{ onCrash: 'resume', resumeVersion: '2' }",
    "internal"
  ]
])("fails a killed turn where the agent %s", async (_, before, after, failureClass) => {
  const module = join(scratch(), "agent.mjs")
  const store = sqliteStore()
  const start = (details) => {
    writeFileSync(
      module,
      `import * as Effect from ${JSON.stringify(join(root, "node_modules/effect/dist/Effect.js"))}
       export default { name: "A", description: "", ...${details}, run: () => (console.log("ran"), Effect.never) }`
    )
    return serve([module, "--store", store, "--lease", "300ms", "--limits", "strandedMillis=500"])
  }
  const first = await start(before)
  const { task } = await result(first.url, "SendMessage", {
    message: message("x"),
    configuration: { returnImmediately: true }
  })
  await first.printed(/ran/)
  await first.stop("SIGKILL")

  const second = await start(after)
  expect(failureClassOf((await ended(second.url, task.id)).status)).toBe(failureClass)
  expect(second.output.stdout).not.toContain("ran\n")
})
