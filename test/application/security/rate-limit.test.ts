import { expect, test } from "vitest"
import { RateLimit } from "../../../src/application/security/quotas.ts"
import { defaultLimits } from "../../../src/domain/limits.ts"
import { Gateway } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"
import { mirror } from "./support.ts"

const allowed = (limit, count, now) =>
  Array.from({ length: count }).filter(() => !limit.take("a", now)).length

test("a caller saves up one second's requests at most", () => {
  const limit = new RateLimit(10)
  expect([0, 100, 350, 60_000].map((now) => allowed(limit, 20, now))).toEqual([10, 1, 2, 10])
})

test("a rate below one says how long to wait", () => {
  const limit = new RateLimit(0.1)
  expect(limit.take("a", 0)).toBeUndefined()
  expect(limit.take("a", 5_000).retryAfterSeconds).toBe(5)
  expect(limit.take("a", 10_000)).toBeUndefined()
})

test("a clock that is set back locks nobody out", () => {
  const limit = new RateLimit(10)
  expect([60_000, 0, 1_000].map((now) => allowed(limit, 20, now))).toEqual([10, 0, 10])
})

test("only recent callers are remembered", () => {
  const limit = new RateLimit(10)
  for (let now = 0; now < 20_000; now++) limit.take(`caller ${now}`, now)
  expect(limit.callers).toBeLessThanOrEqual(1_100)
})

test("the default lets 90,000 calls a second through", () => {
  const limit = new RateLimit(defaultLimits.requestsPerSecond)
  for (let now = 0; now < 3_000; now++) expect(allowed(limit, 90, now)).toBe(90)
})

test("anonymous callers are counted by address, and the app's own calls not at all", async () => {
  const { run, engine } = await startEngine(mirror, {
    shareAnonymousTasks: true,
    limits: { requestsPerSecond: 0.001 }
  })
  const gateway = await run(Gateway)
  const from = (peer) =>
    run(gateway.unary("ListTasks", {}, { binding: "rest", version: "1.0", serviceParameters: {}, peer }))
  await from("first")
  await expect(from("first")).rejects.toMatchObject({ _tag: "RateLimited" })
  await from("second")
  await run(engine.list())
  await run(engine.list())
})
