import { Effect, Layer, Result } from "effect"
import { MemoryStore, textOf, userMessage } from "../../../src/index.ts"
import { runTrial } from "../../../src/testing/agent/trial.ts"
import { seeds } from "../../support/random.ts"
import { runtimeOf } from "../../support/engine.ts"

export const day = 86_400_000

export const stateOf = (task) => task.status.state.replace("TASK_STATE_", "")

/** One conversation on the kit's clock. `crashAt` and `cancelAt` count commits. */
export const play = async (agent, { crashAt, cancelAt, ...options } = {}) => {
  const { response, events, commits } = await Effect.runPromise(
    runTrial(agent, { messages: ["go"], realTime: 0, ...options }, { crashAt, cancelAt })
  )
  const { task } = Result.getOrThrow(response)
  const logged = (...types) => events.filter(({ type }) => types.includes(type))
  return { task, state: stateOf(task), text: textOf(task), events, commits, logged }
}

/** The conversation left alone, and then crashed after each of its commits. */
export const playCrashed = async (agent, options = {}) => {
  const plays = [await play(agent, options)]
  for (const at of seeds(plays[0].commits)) plays.push(await play(agent, { ...options, crashAt: [at] }))
  return plays
}

/** The different texts that it comes to, crashed or not. */
export const answersOf = async (agent, options = {}) => [
  ...new Set((await playCrashed(agent, options)).map(({ text }) => text))
]

/** A memory store for several engines. */
export const sharedStore = async () =>
  Layer.succeedContext(await runtimeOf(MemoryStore.layer).runPromise(Effect.context()))

export const begin = async ({ engine, run }, text = "go") =>
  (await run(engine.send({ message: userMessage(text), configuration: { returnImmediately: true } }))).task.id
