/** What a reader that reads nothing adds to the memory of a server that streams it 200 MB, on each binding. */
import { fork } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { Agent, Engine, userMessage } from "../src/index.ts"
import { Server } from "../src/node.ts"
import { storeFromUrl } from "../src/wiring/stores.ts"
import { stalledReaders } from "../test/application/security/stalled-readers.ts"

const chunkBytes = 2 ** 16
const streamBytes = 200e6

/** Heap and buffers that are still in use, once what was under way has settled. */
const megabytes = async () => {
  await setTimeout(3_000)
  globalThis.gc?.()
  await setTimeout(100)
  globalThis.gc?.()
  const { heapUsed, external } = process.memoryUsage()
  return Math.round((heapUsed + external) / 1e5) / 10
}

const serve = async (folder: string) => {
  const written = Promise.withResolvers<number>()
  const agent = Agent.make({
    name: "Verbose",
    description: "Writes 200 MB",
    run: Effect.fnUntraced(function* (turn) {
      for (let bytes = 0; bytes < streamBytes; bytes += chunkBytes) {
        yield* turn.append("text", randomBytes(chunkBytes / 2).toString("hex"))
      }
      written.resolve(yield* Effect.promise(megabytes))
    })
  })
  const engine = Layer.provide(Engine.layer(agent), storeFromUrl(`sqlite:${join(folder, "ledger.db")}`, {}))
  const runtime = ManagedRuntime.make(Layer.provide(Server.layer({ port: 0, grpcPort: 0 }), engine))
  process.send?.(await runtime.runPromise(Server))
  process.send?.({ "running (MB)": await written.promise, "ended (MB)": await megabytes() })
}

const noReader = async ({ url }: Server["Service"], params: object) => {
  const body = JSON.stringify({ ...params, configuration: { returnImmediately: true } })
  await fetch(`${url}message:send`, { method: "POST", headers: { "content-type": "application/json" }, body })
  return { resume: async () => 0 }
}

const measure = async (open: typeof noReader) => {
  const folder = mkdtempSync(join(tmpdir(), "a2a-ledger-"))
  const child = fork(import.meta.filename, [folder], { execArgv: ["--expose-gc"] })
  try {
    const [server] = await once(child, "message")
    const reader = await open(server, { message: userMessage("go") })
    const [memory] = await once(child, "message")
    return { ...memory, "bytes read afterwards": await reader.resume() }
  } finally {
    child.kill("SIGKILL")
    rmSync(folder, { recursive: true })
  }
}

const [, , folder] = process.argv
if (folder) await serve(folder)
else {
  const rows = []
  for (const [reader, open] of Object.entries({ none: noReader, ...stalledReaders })) {
    rows.push({ reader, ...(await measure(open)) })
  }
  console.table(rows)
}
