import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { audit, exportStore, importStore } from "../../../src/audit.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { freshStore, query } from "../../support/databases.ts"
import { runtimeOf, startEngine } from "../../support/engine.ts"

const toolsOn = (url, run) => {
  const collect = (stream) => run(Stream.runCollect(stream))
  return {
    url,
    run,
    collect,
    sql: (text) => query(url, text),
    damaged: async (options) => (await collect(audit(options))).filter(({ findings }) => findings.length > 0),
    exported: (options) => collect(exportStore(options)),
    imported: (lines, options) => run(importStore(Stream.fromIterable(lines), options))
  }
}

/** A store with no engine on it. */
export const openStore = (url, options) => toolsOn(url, runtimeOf(storeFromUrl(url, options)).runPromise)

export const emptyStore = async (kind) => openStore(await freshStore(kind))

/** A store with an engine on it. `send` gives the task's id once the task is at rest. */
export const liveStore = async (kind, { agent = demo, url, start = startEngine, ...options } = {}) => {
  const storeUrl = url ?? (await freshStore(kind))
  const { engine, run, runtime } = await start(agent, { store: storeFromUrl(storeUrl), ...options })
  const send = async (input, callOptions) => (await run(engine.send(input, callOptions))).task.id
  const sendMany = (count, text = "hello") =>
    run(
      Effect.forEach(
        Array.from({ length: count }),
        () => Effect.map(engine.send(text), ({ task }) => task.id),
        {
          concurrency: 64
        }
      )
    )
  return { ...toolsOn(storeUrl, run), engine, send, sendMany, stop: () => runtime.dispose() }
}

/** An export's lines with one task's bodies edited and its chain made whole again, as a forger would. */
export const forged = (lines, taskId, edit) => {
  let hash = ""
  return lines.map((line) => {
    const record = JSON.parse(line)
    if (record.taskId !== taskId || record.hash === undefined) return line
    if (record.type === "commit") {
      record.body = edit(record.body)
      hash = createHash("sha256")
        .update(hash + record.body)
        .digest("hex")
    }
    return JSON.stringify({ ...record, hash })
  })
}
