/** The limits on turns, which no binding has a part in, each at its value and one past it. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/testing/TestClock"
import { expect, test } from "vitest"
import { failureClassOf, Leases, MemoryStore } from "../../../src/index.ts"
import { runtimeOf, startEngine } from "../../support/engine.ts"

const agentThat = (run) => ({ name: "Limited", description: "", onCrash: "resume", run })

const outcomeOf = ({ task }) => failureClassOf(task.status) ?? task.status.state

test.each([
  [999, "TASK_STATE_COMPLETED"],
  [1001, "budget-exhausted"]
])("a turn of %i ms, with 1000 allowed, ends as %s", async (millis, outcome) => {
  const started = Deferred.makeUnsafe()
  const agent = agentThat(() => Effect.andThen(Deferred.succeed(started, true), Effect.sleep(millis)))
  const store = Layer.merge(MemoryStore.layer, TestClock.layer())
  const { engine, run } = await startEngine(agent, { store, limits: { turnMillis: 1000 } })
  const sent = run(engine.send("go"))
  await run(Effect.andThen(Deferred.await(started), TestClock.adjust(Math.min(millis, 1000))))
  expect(outcomeOf(await sent)).toBe(outcome)
})

test.each([
  [3, "TASK_STATE_COMPLETED"],
  [4, "budget-exhausted"]
])("a turn that needs %i attempts, with 3 allowed, ends as %s", async (needed, outcome) => {
  // Two nodes whose leases never reach the store: while a turn hangs, the other node takes it for dead.
  let hanging = false
  const shared = await runtimeOf(MemoryStore.layer).context()
  const leases = Context.get(shared, Leases)
  const orphans = (...query) => (hanging ? leases.orphans(...query) : Effect.succeed([]))
  const store = Layer.succeedContext(
    Context.add(shared, Leases, { ...leases, renew: () => Effect.void, orphans })
  )
  const agent = agentThat(({ attempt }) => {
    hanging = attempt < needed
    return hanging ? Effect.never : Effect.void
  })
  const node = () => startEngine(agent, { store, lease: 100, limits: { attempts: 3 } })
  const [{ engine, run }] = [await node(), await node()]
  expect(outcomeOf(await run(engine.send("go")))).toBe(outcome)
})

test("a node runs as many turns as it may, and the next once one has ended", async () => {
  const finish = []
  const agent = agentThat(() => Effect.promise(() => new Promise((resolve) => finish.push(resolve))))
  const { engine, run } = await startEngine(agent, { limits: { runningTurns: 2 } })
  const sent = ["1", "2", "3"].map((text) => run(engine.send(text)))
  const states = async () =>
    (await run(engine.list())).tasks.map(({ status }) => status.state.slice(11)).sort()
  await expect.poll(states, { timeout: 30_000 }).toEqual(["SUBMITTED", "WORKING", "WORKING"])
  await expect.poll(() => finish.length, { timeout: 30_000 }).toBe(2)
  finish[0]()
  await expect.poll(() => finish.length, { timeout: 30_000 }).toBe(3)
  for (const resolve of finish) resolve()
  await Promise.all(sent)
})
