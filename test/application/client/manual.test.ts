/** The manual's examples that call a demo agent. */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { nodeFlags, root, spawnNode } from "../../support/process.ts"
import { pieces } from "../../support/rpc.ts"

const address = "http://127.0.0.1:4100"

const blocks = readFileSync(join(root, "docs/client.md"), "utf8").match(/(?<=^```ts\n).*?(?=^```$)/gms)

it.each([
  ["chunks 5", `hello\n${pieces("chunk", 5)}`],
  ["TaskTracker", `TASK_STATE_COMPLETED ${pieces("step", 3)}\n`]
])("runs the example with %s", async (mark, ending) => {
  const code = blocks.find((block) => block.includes(mark)).replace(address, (await listen(demo)).url)
  const { exited, output } = spawnNode([...nodeFlags, "--input-type=module", "--eval", code])
  expect([await exited, output.stdout.slice(-ending.length)], output.stderr).toEqual([0, ending])
})
