import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Stream from "effect/Stream"
import { vi } from "vitest"
import { readLog } from "../../../../src/audit.ts"
import demo from "../../../../src/cli/serve/demo.ts"
import { Client, textOf, userMessage } from "../../../../src/client.ts"
import { MemoryStore } from "../../../../src/index.ts"
import { listen, runtimeOf } from "../../../support/engine.ts"

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 })

export const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 20 })

/** The demo agent, which keeps its turns. On "hold" it writes, waits to be released and writes again. */
export const startChild = async (agent = {}, options = {}, serverOptions = {}) => {
  const turns = []
  const { promise, resolve } = Promise.withResolvers()
  const run = Effect.fnUntraced(function* (turn) {
    turns.push(turn)
    if (turn.text !== "hold") return yield* demo.run(turn)
    yield* turn.append("answer", "before ")
    yield* Effect.promise(() => promise)
    yield* (agent.released ?? ((own) => own.append("answer", "after")))(turn)
  })
  const child = await listen({ ...demo, ...agent, run }, options, serverOptions)
  const state = async () => {
    const [{ taskId, caller }] = turns
    return (await child.run(child.engine.get({ id: taskId }, { caller: { ...caller, tenants: "all" } })))
      .status.state
  }
  return { ...child, turns, release: resolve, state }
}

export const parentOf = (
  url,
  options,
  rest = (turn, child) => Effect.flatMap(child.result, (done) => turn.complete(textOf(done)))
) => ({
  name: "Parent",
  description: "Delegates",
  onCrash: "resume",
  run: Effect.fnUntraced(function* (turn) {
    yield* rest(turn, yield* turn.delegate("work", yield* Client.make(url, options), turn.text))
  })
})

export const begin = async ({ engine, run }, text) =>
  (await run(engine.send({ message: userMessage(text), configuration: { returnImmediately: true } }))).task.id

export const logOf = async ({ run }, id) =>
  (await run(Stream.runCollect(readLog(id)))).map(({ event }) => event)

/** Waits until the log's last event is of this type, and gives the log. */
export const comesTo = (node, id, type) =>
  until(async () => {
    const log = await logOf(node, id)
    return log.at(-1).type === type && log
  })

export const ended = ({ engine, run }, id) =>
  until(async () => {
    const task = await run(engine.get({ id }))
    return /COMPLETED|FAILED|CANCELED|REJECTED/.test(task.status.state) && task
  })

export const countOf = (log, type) => log.filter((event) => event.type === type).length

/** A store that outlives the nodes on it. */
export const sharedStore = async () => Layer.succeedContext(await runtimeOf(MemoryStore.layer).context())

/** Client options under which no send is ever answered. */
export const unanswered = { interceptors: [{ after: () => Effect.never }] }

export const silent = Logger.make(() => {})
