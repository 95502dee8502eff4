/** A program as an Effect agent and as an async one. Both write what they do to the outside into `outside`. */
import { Duration, Effect } from "effect"
import { Agent, textOf } from "../../../../src/index.ts"
import { agent } from "../../../../src/promise.ts"
import { nameOf } from "./generate.ts"

const description = { name: "Generated", description: "", onCrash: "resume" }

/** In the order of their beginning. `clock` counts all that happens. */
export const makeOutside = () => ({ tries: [], undos: [], clock: 0 })

const beginTry = (outside, node, name, { key }) => {
  const begun = { node, name, key, token: `${name}@${outside.tries.length}`, endedAt: undefined }
  outside.tries.push(begun)
  return begun
}

const endTry = (outside, begun, context, value = begun.token) => {
  if (context.try <= begun.node.failures) throw new Error(`${begun.name} failed`)
  begun.endedAt = ++outside.clock
  return value
}

const optionsOf = (outside, { retry, timeout, isCompensated }, name, lift) => {
  const undo = (value, { stepKey }) => void outside.undos.push({ name, value, stepKey, at: ++outside.clock })
  return { retry, timeout, compensate: isCompensated ? (...args) => lift(() => undo(...args)) : undefined }
}

const caught = (error) => (error._tag === "TimedOut" ? "timed out" : error.message)
const attempt = (work) => Effect.try({ try: work, catch: (error) => error })
const pause = (millis) => (millis > 0 ? Effect.sleep(millis) : Effect.void)

const effectAgent = (program, outside) => {
  const run = (turn) => {
    const step = (node, input, body) => {
      const name = nameOf(node, input)
      const work = Effect.fnUntraced(function* (context) {
        const begun = beginTry(outside, node, name, context)
        const value = yield* body(begun)
        return yield* attempt(() => endTry(outside, begun, context, value))
      })
      return turn.step(name, work, optionsOf(outside, node, name, Effect.sync))
    }
    const leaves = {
      step: (node, input) =>
        step(node, input, ({ token }) =>
          Effect.andThen(node.writes ? turn.append("log", token) : Effect.void, pause(node.millis)).pipe(
            Effect.onInterrupt(() => pause(node.linger))
          )
        ),
      nest: (node, input) => step(node, input, () => evaluate(node.body, input)),
      sleep: (node, input) => Effect.as(turn.sleep(nameOf(node, input), node.millis), node.id),
      signal: ({ id, millis }) => turn.waitFor(id, { timeout: millis }),
      question: (node, input) =>
        Effect.map(turn.question(nameOf(node, input), `${node.id}?`, { timeout: node.millis }), textOf)
    }
    const combinators = {
      sequence: Effect.fnUntraced(function* (parts, input) {
        let value = input
        for (const part of parts) value = yield* evaluate(part, value)
        return value
      }),
      all: (parts, input) =>
        Effect.map(
          Effect.forEach(parts, (part) => evaluate(part, input), { concurrency: "unbounded" }),
          String
        ),
      race: (parts, input) => Effect.raceAllFirst(parts.map((part) => evaluate(part, input))),
      pool: Effect.fnUntraced(function* (parts, input) {
        const done = []
        const work = (part) => Effect.map(evaluate(part, input), (value) => done.push(value))
        yield* Effect.forEach(parts, work, { concurrency: 2 })
        return String(done)
      }),
      catch: ([body, fallback], input) =>
        Effect.catch(evaluate(body, input), (error) => evaluate(fallback, caught(error)))
    }
    const evaluate = Effect.fnUntraced(function* (node, input) {
      if (node.parts) return yield* combinators[node.kind](node.parts, input)
      const value = yield* leaves[node.kind](node, input)
      for (let hop = 0; hop < node.hops; hop++) yield* Effect.yieldNow
      if (node.say === "append") yield* turn.append("log", `said ${node.id}`)
      if (node.say === "status") yield* turn.status(`said ${node.id}`)
      return value
    })
    return Effect.flatMap(evaluate(program, ""), turn.complete)
  }
  return Agent.make({ ...description, run })
}

const asyncAgent = (program, outside) => {
  const run = async (turn) => {
    const clock = await turn.run(Effect.clockWith(Effect.succeed))
    const step = (node, input, body) => {
      const name = nameOf(node, input)
      const work = async (context) => {
        const begun = beginTry(outside, node, name, context)
        return endTry(outside, begun, context, await body(begun, context))
      }
      return turn.step(
        name,
        work,
        optionsOf(outside, node, name, (undo) => undo())
      )
    }
    const leaves = {
      step: (node, input) =>
        step(node, input, async ({ token }, { signal }) => {
          if (node.writes) await turn.append("log", token)
          // One that lingers ignores its signal.
          const options = node.linger > 0 ? {} : { signal }
          if (node.millis > 0) await Effect.runPromise(clock.sleep(Duration.millis(node.millis)), options)
        }),
      nest: (node, input) => step(node, input, () => evaluate(node.body, input)),
      sleep: (node, input) => turn.sleep(nameOf(node, input), node.millis).then(() => node.id),
      signal: ({ id, millis }) => turn.waitFor(id, { timeout: millis }),
      question: (node, input) =>
        turn.question(nameOf(node, input), `${node.id}?`, { timeout: node.millis }).then(textOf)
    }
    const combinators = {
      sequence: async (parts, input) => {
        let value = input
        for (const part of parts) value = await evaluate(part, value)
        return value
      },
      all: async (parts, input) => String(await Promise.all(parts.map((part) => evaluate(part, input)))),
      race: (parts, input) => Promise.race(parts.map((part) => evaluate(part, input))),
      pool: async (parts, input) => {
        const [left, done] = [[...parts], []]
        const worker = async () => {
          while (left.length > 0) done.push(await evaluate(left.shift(), input))
        }
        await Promise.all([worker(), worker()])
        return String(done)
      },
      catch: ([body, fallback], input) =>
        evaluate(body, input).catch((error) => evaluate(fallback, caught(error)))
    }
    const evaluate = async (node, input) => {
      if (node.parts) return combinators[node.kind](node.parts, input)
      const value = await leaves[node.kind](node, input)
      for (let hop = 0; hop < node.hops; hop++) await Promise.resolve()
      if (node.say === "append") await turn.append("log", `said ${node.id}`)
      if (node.say === "status") await turn.status(`said ${node.id}`)
      return value
    }
    await turn.complete(await evaluate(program, ""))
  }
  return agent({ ...description, run })
}

export const styles = { Effect: effectAgent, async: asyncAgent }
