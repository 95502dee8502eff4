/** Generated programs that fail at their very end, and are retried. `RETRY_SEEDS=300` runs more seeds. */
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { textOf } from "../../../src/index.ts"
import { seeds } from "../../support/random.ts"
import { generate } from "../worker/programs/generate.ts"
import { makeOutside, styles } from "../worker/programs/interpret.ts"
import { operate } from "./support.ts"

/** On the real clock, and with nothing to compensate, so that the retry has to go exactly the same way. */
const shortened = (program) =>
  JSON.parse(JSON.stringify(program), (key, value) =>
    key === "isCompensated" ? false : key === "millis" || key === "delay" ? Math.min(value, 30) : value
  )

const stepOf = (id, failures) => ({ kind: "step", id, failures, hops: 0, millis: 0, linger: 0 })

const said = ({ artifacts }) =>
  artifacts?.[0].parts.map(({ text }) => text).filter((text) => text.startsWith("said"))

describe.each(Object.keys(styles))("the retry of a generated %s agent", (style) => {
  it.each(seeds(Number(process.env.RETRY_SEEDS ?? 15)))("goes the same way with seed %i", async (seed) => {
    const { program, signals } = generate(seed)
    const bug = stepOf("bug", 1)
    const guarded = { kind: "catch", parts: [shortened(program), stepOf("fallback", 0)] }
    const outside = makeOutside()
    const whole = { kind: "sequence", parts: [guarded, stepOf("last", 0), bug] }
    const shop = await operate(undefined, { agent: styles[style](whole, outside) })
    const id = await shop.start("go")
    for (const { name, value } of signals) await shop.run(Effect.ignore(shop.engine.signal(id, name, value)))
    await shop.comesTo(id, "FAILED")
    const recorded = (await shop.events(id)).flatMap(({ type, name }) =>
      type === "StepRecorded" ? name : []
    )
    const failed = outside.tries.find(({ node }) => node === bug)
    const before = outside.tries.length

    bug.failures = 0
    const task = await shop.get(await shop.retried(id, "COMPLETED", { force: true }))
    const again = outside.tries.slice(before)
    expect(again.filter(({ name }) => recorded.includes(name))).toEqual([])
    // A step is named after all that came before it.
    expect(again.filter(({ node }) => node === bug)).toMatchObject([
      { name: failed.name, key: failed.key, token: textOf(task.status.message) }
    ])
    expect(said(task) ?? []).toEqual(expect.arrayContaining(said(await shop.get(id)) ?? []))
    expect(await shop.damaged()).toEqual([])
  })
})
