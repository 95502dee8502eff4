/**
 * What a program does in one run without a crash, if its steps and waits end as a log says and in that order. It
 * shares nothing with the engine: time is the position in the log, and a race is won by the smaller number.
 */
import { textOf } from "../../../../src/index.ts"
import { nameOf } from "./generate.ts"

const isOutcomeOf = (key, event) => {
  if (event.type === "StepRecorded") return event.name === key
  if (event.type === "StepFailed") return event.name === key && event.retryMillis === undefined
  return (
    event.id === key &&
    (event.type === "Answered" || (event.type === "WaitEnded" && event.outcome !== "withdrawn"))
  )
}

const meaningOf = (node, event) => {
  if (event.type === "StepFailed")
    return { error: event.error.name === "TimedOut" ? "timed out" : event.error.message }
  if (event.type === "Answered") return { value: textOf(event.message) }
  if (event.outcome === "elapsed") return node.kind === "sleep" ? { value: node.id } : { error: "timed out" }
  return { value: event.value }
}

const earliest = (results) =>
  results.reduce((first, one) => (one.at < first.at ? one : first), { at: Infinity })

/** Gives `{ at, value, error, acts }`. `stopsLosers`: Effect interrupts them, and promises go on. */
export const model = (program, events, stopsLosers) => {
  const joined = (results, { at, value, error }) => {
    const acts = results.flatMap((result) => result.acts)
    return { at, value, error, acts: stopsLosers ? acts.filter((act) => act.at <= at) : acts }
  }

  const all = (results, values) => {
    const failure = earliest(results.filter(({ error }) => error !== undefined))
    const at = Math.max(...results.map((result) => result.at))
    return joined(
      results,
      failure.at < Infinity ? failure : { at, value: String(values.map(({ value }) => value)) }
    )
  }

  const after = (first, next) => ({ ...next, acts: [...first.acts, ...next.acts] })

  const combinators = {
    sequence: (parts, input, start) =>
      parts.reduce(
        (last, part) => (last.error === undefined ? after(last, evaluate(part, last.value, last.at)) : last),
        { at: start, value: input, acts: [] }
      ),
    all: (parts, input, start) => {
      const results = parts.map((part) => evaluate(part, input, start))
      return all(results, results)
    },
    race: (parts, input, start) => {
      const results = parts.map((part) => evaluate(part, input, start))
      return joined(results, earliest(results))
    },
    pool: (parts, input, start) => {
      const freeAt = [start, start]
      const results = parts.map((part) => {
        const worker = freeAt.indexOf(Math.min(...freeAt))
        const result = evaluate(part, input, freeAt[worker])
        freeAt[worker] = result.error === undefined ? result.at : Infinity
        return result
      })
      return all(
        results,
        results.toSorted((a, b) => a.at - b.at)
      )
    },
    catch: ([body, fallback], input, start) => {
      const result = evaluate(body, input, start)
      return result.error === undefined ? result : after(result, evaluate(fallback, result.error, result.at))
    }
  }

  const evaluate = (node, input, start) => {
    if (start === Infinity) return { at: Infinity, acts: [] }
    if (node.parts) return combinators[node.kind](node.parts, input, start)
    const name = node.kind === "signal" ? node.id : nameOf(node, input)
    const key = node.kind === "step" || node.kind === "nest" ? name : `${node.kind}:${name}#1`
    const asked = { at: start, key }
    const at = events.findIndex((event, index) => index > start && isOutcomeOf(key, event))
    if (at < 0) return { at: Infinity, acts: [asked] }
    const meaning = meaningOf(node, events[at])
    const said = node.say && meaning.error === undefined ? [{ at, [node.say]: `said ${node.id}` }] : []
    return { at, ...meaning, acts: [asked, ...said] }
  }

  const result = evaluate(program, "", -1)
  return { ...result, acts: result.acts.filter(({ at }) => at <= result.at).sort((a, b) => a.at - b.at) }
}
