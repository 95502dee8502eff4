/**
 * Generated programs in both styles, left alone, crashed after every commit and canceled at every commit.
 * `REPLAY_SEEDS=1-2000` runs more seeds, and `REPLAY_SEEDS=7` runs one again.
 */
import assert from "node:assert/strict"
import { Effect, Result } from "effect"
import { describe, it } from "vitest"
import { textOf } from "../../../src/index.ts"
import { runTrial } from "../../../src/testing/agent/trial.ts"
import { seeded, seeds } from "../../support/random.ts"
import { generate } from "./programs/generate.ts"
import { makeOutside, styles } from "./programs/interpret.ts"
import { model } from "./programs/model.ts"

const [first, last = first] = (process.env.REPLAY_SEEDS ?? "1-10").split("-").map(Number)

const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type))
const repeated = (items) => items.filter((item, index) => items.indexOf(item) !== index)
const stateOf = ({ task }) => task.status.state.replace("TASK_STATE_", "")

const followsTheModel = (trial) => {
  const { events, expected, task } = trial
  const reached = new Set(expected.acts.map(({ key }) => key))
  const begun = [
    ...ofType(events, "StepStarted", "StepRecorded", "StepFailed").flatMap(({ name, within }) =>
      within || name.startsWith("clean-up:") ? [] : name
    ),
    ...ofType(events, "WaitStarted").flatMap(({ id, kind }) =>
      kind === "retry" || id.includes("/") ? [] : id
    )
  ]
  assert.deepEqual(
    begun.filter((key) => !reached.has(key)),
    [],
    "it began what the log's order does not lead to"
  )
  if (stateOf(trial) === "CANCELED") return
  const error = ofType(events, "TurnFailed")[0]?.error
  assert.deepEqual(
    [
      stateOf(trial),
      error ? (error.name === "TimedOut" ? "timed out" : error.message) : textOf(task.status.message)
    ],
    expected.error === undefined ? ["COMPLETED", expected.value] : ["FAILED", expected.error]
  )
}

const repeatsNoFinishedEffect = ({ events, outside, crashes }) => {
  const outcomes = ofType(events, "StepRecorded", "StepFailed")
  assert.deepEqual(repeated(outcomes.map((event) => `${event.name} ${event.try ?? "value"}`)), [])
  for (const [name, tries] of Map.groupBy(outside.tries, (one) => one.name)) {
    const own = outcomes.filter((event) => event.name === name)
    const recorded = own.find(({ type }) => type === "StepRecorded")
    const { node, token } = tries.at(-1)
    assert.equal(new Set(tries.map(({ key }) => key)).size, 1, `${name} was given several keys`)
    if (node.kind !== "step") continue
    if (recorded) assert.equal(recorded.value, token, `${name} ran again after it was recorded`)
    const allowed = ofType(own, "StepFailed").length + 1 + crashes
    assert.ok(node.mayBeStopped || tries.length <= allowed, `${name} ran ${tries.length} times`)
  }
}

const compensatesInReverse = (trial) => {
  const { events, outside, crashes } = trial
  const { undos, tries } = outside
  if (stateOf(trial) === "COMPLETED") return assert.deepEqual(undos, [])
  assert.equal(ofType(events, "CleanedUp")[0]?.gaveUp, undefined)
  assert.ok(repeated(undos.map(({ name }) => name)).length <= crashes, "a compensation ran twice")
  for (const { node, name, key, endedAt } of tries) {
    if (!node.isCompensated || endedAt === undefined) continue
    const undo = undos.find((one) => one.name === name)
    assert.ok(undo?.at > endedAt, `${name} took effect, and was not undone after that`)
    assert.equal(undo.stepKey, key)
  }
  const compensated = new Set(ofType(events, "StepStarted").map(({ name }) => name))
  const recorded = ofType(events, "StepRecorded").filter(({ name }) => compensated.has(name))
  assert.deepEqual(
    [...new Set(undos.flatMap(({ name, value }) => (value === undefined ? [] : `${name}: ${value}`)))],
    recorded.map(({ name, value }) => `${name}: ${value}`).reverse()
  )
}

const showsEachThingOnce = (trial) => {
  const { events, expected, task, outside, crashes } = trial
  const said = (how) => expected.acts.flatMap((act) => act[how] ?? [])
  const isSaid = (text) => text.startsWith("said")
  const written = task.artifacts?.[0].parts.map(({ text }) => text) ?? []
  const reported = ofType(events, "StatusChanged").flatMap(({ status }) => status.message ?? [])
  assert.deepEqual(repeated(written), [])
  assert.deepEqual(repeated(reported.map(textOf).filter(isSaid)), [])
  assert.deepEqual(repeated(task.history.map(({ messageId }) => messageId)), [])
  if (crashes === 0) assert.ok(!events.some(({ reset }) => reset), "output was taken back")
  if (stateOf(trial) === "CANCELED") return
  assert.deepEqual(written.filter(isSaid), said("append"))
  assert.deepEqual(reported.map(textOf).filter(isSaid), said("status"))
  const values = new Set(ofType(events, "StepRecorded").map(({ value }) => value))
  const ended = events.findLastIndex(({ type }) => type === "StatusChanged")
  const late = new Set(events.slice(ended).map(({ value }) => value))
  for (const { node, token } of outside.tries)
    if (node.writes && values.has(token) && !late.has(token))
      assert.ok(written.includes(token), `the output of ${token} is gone`)
}

const check = async (style, seed, disturbance) => {
  const { program, messages, signals } = generate(seed)
  const outside = makeOutside()
  const agent = styles[style](program, outside)
  const options = { messages, signals, within: "30 minutes", realTime: 0 }
  const { response, events, commits } = await Effect.runPromise(runTrial(agent, options, disturbance))
  try {
    const { task } = Result.getOrThrow(response)
    const expected = model(program, events, style === "Effect")
    const trial = { task, events, outside, expected, crashes: disturbance.crashAt?.length ?? 0 }
    for (const property of [
      followsTheModel,
      repeatsNoFinishedEffect,
      compensatesInReverse,
      showsEachThingOnce
    ])
      property(trial)
  } catch (error) {
    const log = events.map((event) =>
      JSON.stringify(event, (key, value) => (key === "stack" ? undefined : value))
    )
    console.log([JSON.stringify(disturbance), JSON.stringify(program), ...log].join("\n"))
    throw error
  }
  return commits
}

describe.each(Object.keys(styles))("a generated %s agent", (style) => {
  it.each(seeds(last).slice(first - 1))("keeps its promises with seed %i", async (seed) => {
    const { below, pick } = seeded(seed)
    for (const at of seeds(await check(style, seed, {}))) {
      await check(style, seed, { crashAt: [at] })
      await check(style, seed, { cancelAt: at })
      const later = at + 1 + below(6)
      const twice = [
        { crashAt: [at, later] },
        { crashAt: [at], cancelAt: at },
        { cancelAt: at, crashAt: [later] }
      ]
      await check(style, seed, pick(twice))
    }
  })
})
