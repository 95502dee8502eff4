import { describe, expect, it, onTestFinished } from "vitest"
import { nodeFlags, serve, spawnNode } from "../support/process.ts"
import { message, result } from "../support/rpc.ts"
import { expectStates, mixedAgent, start, startGate, times } from "./support.ts"

/** An app that calls `serve()`, with `more` of its own. */
const app = async (env, more = "") => {
  const source = `
    import { serve } from "a2a-ledger/promise"
    import agent from ${JSON.stringify(mixedAgent)}
    const { url } = await serve(agent, { store: "memory", port: 0 })
    ${more}
    console.log("At " + url)`
  const running = spawnNode([...nodeFlags, "--input-type=module", "--eval", source], { env })
  onTestFinished(() => running.stop())
  return { ...running, url: (await running.printed(/At (\S+)\n/))[1] }
}

const command = (env) => serve([mixedAgent, "--store", "memory"], { env })

describe.each([
  ["the command", command],
  ["serve()", app]
])("under %s", (_, launch) => {
  it.each(["async", "effect"])(
    "an error that escapes an %s turn fails it, and none of 200 others",
    async (style) => {
      const gate = await startGate()
      const { url, output } = await launch({ GATE: gate.url, AGENT_STYLE: style })
      const healthy = await times(200, () => start(url, "work"))
      await expectStates(url, [await start(url, "reject"), await start(url, "throw")], "FAILED")
      gate.open()
      await expectStates(url, healthy, "COMPLETED")
      expect(output.stdout + output.stderr).toMatch(/Nothing awaits this[^]*Thrown from a timer/)
    }
  )

  it("the end of a turn rejects promises that nothing awaits yet, and the process lives", async () => {
    const { url, output } = await launch({})
    const { task } = await result(url, "SendMessage", { message: message("look, ask") })
    const id = await start(url, "look")
    await expect.poll(async () => (await result(url, "GetTask", { id })).status.message).toBeDefined()
    await result(url, "CancelTask", { id })
    await expectStates(url, [id], "CANCELED")
    await expectStates(url, [task.id], "INPUT_REQUIRED")
    expect(output.stdout + output.stderr).not.toContain("AbortError")
  })
})

describe("an error of the app's own", () => {
  const onInput = (fault) => `process.stdin.once("data", () => { ${fault} })`

  it.each([
    ["a rejection", 'Promise.reject(new Error("The app\'s own"))'],
    ["a throw", 'throw new Error("The app\'s own")']
  ])("that is %s ends the process, as it does without the engine", async (_, fault) => {
    const { url, child, exited, output } = await app({ GATE: (await startGate()).url }, onInput(fault))
    await expectStates(url, [await start(url, "throw")], "FAILED")
    child.stdin.write("now")
    expect(await exited).toBe(1)
    expect(output.stderr).toContain("The app's own")
  })

  it("reaches the app's listener, which a turn's error does not", async () => {
    const listener =
      'process.on("uncaughtException", ({ message }) => (console.log("Heard " + message), process.exit(3)))'
    const more = `${listener}\n${onInput('throw new Error("mine")')}`
    const { url, child, exited, output } = await app({ GATE: (await startGate()).url }, more)
    await expectStates(url, [await start(url, "throw")], "FAILED")
    child.stdin.write("now")
    expect(await exited).toBe(3)
    expect(output.stdout.match(/Heard .*/g)).toEqual(["Heard mine"])
  })
})
