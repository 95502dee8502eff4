import { join } from "node:path"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { journalStore } from "../../examples/journal-store.ts"
import { textOf } from "../../src/index.ts"
import { checkStore } from "../../src/testing.ts"
import { nodeFlags, root, scratch, spawnNode } from "../support/process.ts"
import { message, result } from "../support/rpc.ts"

const start = (name, cwd = scratch()) => {
  const example = spawnNode([...nodeFlags, join(root, "examples", name)], { cwd, env: { PORT: "0" } })
  onTestFinished(() => example.stop())
  return example
}

const urlOf = async (example) => (await example.printed(/Listening on (http:\S+)/))[1]
const answer = async (url, text) => textOf(await result(url, "SendMessage", { message: message(text) }))

it("embed: answers in-process and under its prefix", async () => {
  const url = await urlOf(start("embed.ts"))
  expect(await (await fetch(`${url}/bolts`)).text()).toBe("12 in stock")
  expect(await answer(`${url}/agents/clerk`, "nut")).toBe("0 in stock")
})

it("swap-store: keeps tasks from run to run on all but the memory store", async () => {
  const folder = scratch()
  await start("swap-store.ts", folder).exited
  const again = start("swap-store.ts", folder)
  expect(await again.exited).toBe(0)
  expect(again.output.stdout).toBe(
    "memory: HELLO, task number 1\nsqlite: HELLO, task number 2\njournal: HELLO, task number 2\n"
  )
})

it("journal-store: keeps the store contract", async () => {
  const report = await Effect.runPromise(checkStore(journalStore(join(scratch(), "journal"))))
  expect(report.passed, report.summary).toBe(true)
})

it.each([
  ["async-agent.ts", "2", "1 2 "],
  ["executor.ts", "hi", "Hello"]
])("%s answers", async (name, text, expected) =>
  expect(await answer(await urlOf(start(name)), text)).toBe(expected)
)
