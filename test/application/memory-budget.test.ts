import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"
import { expect } from "vitest"
import { MemoryBudget, Reservation } from "../../src/application/memory-budget.ts"

const MB = 2 ** 20

const budgetOf = Effect.fnUntraced(function* (megabytes) {
  const budget = new MemoryBudget({ transferBytes: megabytes * MB, bodyMillis: 10_000 })
  yield* Effect.forkScoped(budget.cutStalledPeers)
  return (caller, moved = () => 0) => {
    const link = { moved, isCut: false, cut: () => (link.isCut = true) }
    return new Reservation(budget, caller, link)
  }
})

const start = (effect) => Effect.forkChild(effect, { startImmediately: true })

it.effect("one caller gets half, however large its call, and small calls never wait", () =>
  Effect.gen(function* () {
    const open = yield* budgetOf(100)
    expect(open("a").tryHold("reply", 500 * MB)).toBe(true)
    expect(open("a").tryHold("reply", MB)).toBe(false)
    expect(open("b").tryHold("reply", 50 * MB)).toBe(true)
    expect(open("c").tryHold("reply", MB)).toBe(false)
    expect(open("a").tryHold("request", 16_000)).toBe(true)
  })
)

it.effect("callers take turns, and a call that is not served in time is refused", () =>
  Effect.gen(function* () {
    const open = yield* budgetOf(100)
    const first = open("x")
    first.count("request", 50 * MB)
    open("y").count("request", 50 * MB)
    const served = []
    const call = (caller) => {
      const reservation = open(caller)
      return start(Effect.map(reservation.hold("request", 20 * MB), () => served.push(caller)))
    }
    const calls = yield* Effect.forEach(["a", "a", "a", "b"], call)
    first.release()
    expect(served).toEqual(["a", "b"])
    yield* TestClock.adjust(10_000)
    expect((yield* Effect.flip(Fiber.join(calls[1])))._tag).toBe("Unavailable")
  })
)

it.effect("calls that all need more than is left go on one at a time", () =>
  Effect.gen(function* () {
    const open = yield* budgetOf(100)
    const calls = ["a", "a", "a"].map((caller) => open(caller))
    for (const call of calls) call.count("request", 15 * MB)
    let running = 0
    for (const call of calls) {
      expect(running).toBe(0)
      yield* start(Effect.map(call.hold("reply", 40 * MB), () => running++))
    }
    for (const [index, call] of calls.entries()) {
      expect(running).toBe(index + 1)
      call.release()
    }
  })
)

it.effect("a stalled peer is cut only once a call waits, and a slow one only at the time limit", () =>
  Effect.gen(function* () {
    const open = yield* budgetOf(100)
    let trickled = 0
    const [stalled, slow, working] = [open("a"), open("a", () => trickled++), open("a")]
    for (const call of [stalled, slow, working]) call.count("reply", 15 * MB)
    stalled.awaitPeer("reply")
    slow.awaitPeer("reply")
    const cuts = () => [stalled, slow, working].map(({ link }) => link.isCut)
    yield* TestClock.adjust("1 hour")
    expect(cuts()).toEqual([false, false, false])
    const waiting = yield* start(open("a").holdEventually("reply", 30 * MB))
    yield* TestClock.adjust(2_000)
    expect(cuts()).toEqual([true, false, false])
    yield* TestClock.adjust(9_000)
    expect(cuts()).toEqual([true, true, false])
    yield* Fiber.join(waiting)
  })
)
