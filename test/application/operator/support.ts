/** An engine with an operator beside it, and an agent whose code a test can mend. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { expect } from "vitest"
import { readLog } from "../../../src/audit.ts"
import { layerPolling, MemoryStore } from "../../../src/index.ts"
import { browseTasks, retryTask } from "../../../src/operator.ts"
import { agent } from "../../../src/promise.ts"
import { message } from "../../support/rpc.ts"
import { liveStore } from "../audit/support.ts"

export const soon = (read) => expect.poll(read, { timeout: 30_000, interval: 20 })

export const sorted = (names) => names.toSorted((a, b) => a.localeCompare(b))

/** `code` gets the turn and `{ act, bug }`: a step's work that notes its key, and one that throws until `fix`. */
export const operate = async (code, { kind = "memory", details, ...options } = {}) => {
  const acts = []
  let isFixed = false
  const act =
    (name, value = name) =>
    ({ key }) => (acts.push({ name, key }), value)
  const bug = (name) => (context) => {
    const value = act(name)(context)
    if (!isFixed) throw new TypeError(`No carrier for parcel ${acts.length}`)
    return value
  }
  const store = await liveStore(kind, {
    agent: agent({
      name: "Shop",
      description: "Sells",
      onCrash: "resume",
      run: (turn) => code(turn, { act, bug, isFixed }),
      ...details
    }),
    ...(kind === "memory" && !options.url && { store: Layer.merge(MemoryStore.layer, layerPolling(10)) }),
    logger: Logger.make(() => {}),
    ...options
  })
  const { run, engine, collect } = store
  const summary = async (idPrefix) => (await run(browseTasks({ idPrefix, limit: 1 })))[0]
  const comesTo = async (id, state) => {
    await soon(async () => {
      const { state: now, cleanUp } = await summary(id)
      return cleanUp === "pending" ? cleanUp : now
    }).toBe(`TASK_STATE_${state}`)
    return id
  }
  return {
    ...store,
    acts,
    summary,
    comesTo,
    names: () => acts.map(({ name }) => name),
    keysOf: (name) => acts.flatMap((one) => (one.name === name ? one.key : [])),
    fix: () => (isFixed = true),
    get: (id) => run(engine.get({ id })),
    events: async (id) => (await collect(readLog(id))).map(({ event }) => event),
    start: (text, subject, rest) =>
      run(
        Effect.map(
          engine.send(
            { message: message(text), configuration: { returnImmediately: true }, ...rest },
            subject && { caller: { subject, tenants: "all" } }
          ),
          ({ task }) => task.id
        )
      ),
    answer: (taskId, text) => store.send({ message: message(text, { taskId }) }),
    retry: (id, given) => run(retryTask(id, given)),
    /** Retries a task once its clean-up is done, and gives the retry's id once that is in `state`. */
    retried: async (id, state = "COMPLETED", given) => {
      const retried = await run(retryTask(await comesTo(id, "FAILED"), given))
      expect(retried).toMatchObject({ outcome: "started" })
      return comesTo(retried.retryId, state)
    }
  }
}
