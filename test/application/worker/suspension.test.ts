import { setTimeout } from "node:timers/promises"
import { Effect, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { Agent, foldFrames, textOf } from "../../../src/index.ts"
import { agent } from "../../../src/promise.ts"
import { startEngine } from "../../support/engine.ts"
import { styles } from "./styles.ts"
import { play } from "./support.ts"

describe.each(styles)("a suspension of %s", (_, agentOf) => {
  it("spends no attempt and no turn time", async () => {
    const { text, logged } = await play(
      agentOf(function* (turn, { code, pause }) {
        const work = code(function* () {
          yield pause("40 seconds")
        })
        for (let days = 0; days < 6; days++) {
          yield turn.step(`work ${days}`, work)
          yield turn.sleep("night", "1 day")
        }
        return `attempt ${turn.attempt}`
      }),
      { limits: { attempts: 2, turnMillis: 60_000 } }
    )
    expect([text, logged("Suspended").length]).toEqual(["attempt 1", 6])
  })

  it("comes in time for short waits not to add up to the turn's time limit", async () => {
    const { state } = await play(
      agentOf(function* (turn) {
        for (let naps = 0; naps < 30; naps++) yield turn.sleep("nap", 100)
      }),
      { limits: { turnMillis: 1_000 } }
    )
    expect(state).toBe("COMPLETED")
  })

  it("does not come while output beside the wait is being stored", async () => {
    const { task } = await play(
      agentOf(function* (turn, { all, code }) {
        const write = code(function* () {
          for (let parts = 0; parts < 10; parts++) yield turn.append("log", "x".repeat(300_000))
        })
        yield all([turn.sleep("night", "1 day"), write()])
      })
    )
    expect(task.artifacts[0].parts.length).toBe(10)
  })

  it("does not come for a wait inside a step", async () => {
    const { state, logged } = await play(
      agentOf(function* (turn) {
        yield turn.step("outer", () => turn.sleep("nap", "1 minute"))
      })
    )
    expect([state, logged("Suspended")]).toEqual(["COMPLETED", []])
  })

  it("shows a watcher nothing twice and takes nothing back, and frees the turn's place", async () => {
    let runs = 0
    const { engine, run } = await startEngine(
      agentOf(function* (turn) {
        if (turn.text === "quick") return "quick"
        runs++
        for (const word of ["a", "b"]) {
          yield turn.status("Waiting")
          yield turn.append("log", word)
          yield turn.waitFor(word)
        }
        yield turn.append("log", "c")
      }),
      { limits: { runningTurns: 1 } }
    )
    const frames = []
    for await (const frame of Stream.toAsyncIterable(engine.stream("go"))) {
      frames.push(frame)
      if (!["a", "b"].includes(textOf(frame))) continue
      expect(textOf(await run(engine.send("quick")))).toBe("quick")
      await run(engine.signal(frames[0].task.id, textOf(frame)))
    }
    expect([frames.map(textOf).filter(Boolean), runs]).toEqual([["Waiting", "a", "Waiting", "b", "c"], 3])
    expect(foldFrames(frames)).toEqual(await run(engine.get({ id: frames[0].task.id })))
  })
})

const asyncAgentOf = (run) => agent({ name: "Async", description: "", onCrash: "resume", run })

it("runs no catch and no finally of async code, and does not abort its signal", async () => {
  const seen = []
  await play(
    asyncAgentOf(async (turn) => {
      turn.signal.addEventListener("abort", () => seen.push("abort"))
      try {
        seen.push("sleep")
        await turn.sleep("night", "1 day")
      } catch {
        seen.push("catch")
      } finally {
        seen.push("finally")
      }
    })
  )
  expect(seen).toEqual(["sleep", "sleep", "finally", "abort"])
})

it("lets an Effect's finalizer tell a suspension from a cancel", async () => {
  const [[, agentOf]] = styles
  const seen = []
  const sleeping = (duration) =>
    agentOf(function* (turn) {
      const note = Effect.sync(() => seen.push({ suspended: turn.suspended, canceled: turn.canceled }))
      yield Effect.onInterrupt(turn.sleep("nap", duration), () => note)
    })
  await play(sleeping("1 day"))
  await play(sleeping(150), { cancelAt: 2 })
  expect(seen).toEqual([
    { suspended: true, canceled: false },
    { suspended: false, canceled: true }
  ])
})

describe("async code that goes on after a race, with the loser still open", () => {
  const [, [, agentOf]] = styles

  it.each([
    ["a moment", 100],
    ["longer than the turn is given before it is taken to be waiting", 20_000]
  ])("finishes without waiting for the loser, after work outside a step that takes %s", async (_, millis) => {
    let ships = 0
    const { task, logged } = await play(
      agentOf(function* (turn, { pause, now }) {
        yield Promise.race([turn.step("quote", () => 1), turn.sleep("deadline", "3 days")])
        yield turn.append("log", "quoted, ")
        yield pause(millis)
        yield turn.append("log", "checked, ")
        yield turn.step("ship", () => ++ships)
        yield turn.append("log", now() < 3_600_000 ? "in time" : "late")
      })
    )
    expect([textOf(task), ships, logged("WaitEnded")]).toEqual(["quoted, checked, in time", 1, []])
  })

  it("is not held until its time limit by a timer of its own that lost long ago", async () => {
    const { state } = await play(
      agentOf(function* (turn, { pause }) {
        yield Promise.race([turn.waitFor("approve"), pause("20 minutes")])
        yield turn.sleep("cooling off", "3 days")
      }),
      { signals: [{ name: "approve", after: "1 minute" }], within: "2 hours" }
    )
    expect(state).toBe("COMPLETED")
  })

  it("is woken when it comes to a step beside a wait that it has already been suspended for", async () => {
    const { engine, run } = await startEngine(
      asyncAgentOf(async (turn) => {
        const pay = () => run(engine.signal(turn.taskId, "paid", "Paid"))
        const [paid] = await Promise.all([
          turn.waitFor("paid"),
          setTimeout(30).then(() => turn.step("pay", pay))
        ])
        return paid
      })
    )
    expect(textOf(await run(engine.send("go")))).toBe("Paid")
  })
})

it("fails a wait whose AbortSignal runs out after the turn was suspended", async () => {
  const { engine, run } = await startEngine(
    asyncAgentOf((turn) =>
      turn.waitFor("never", { signal: AbortSignal.timeout(100) }).catch((error) => error.name)
    )
  )
  expect(textOf(await run(engine.send("go")))).toBe("TimeoutError")
})

const effectAgent = (run) => Agent.make({ name: "Timed", description: "", onCrash: "resume", run })

it("lets a fiber that was forked just before a wait begin", async () => {
  const { engine, run } = await startEngine(
    effectAgent(
      Effect.fnUntraced(function* (turn) {
        const ask = turn.step("ask", () => engine.signal(turn.taskId, "approve", "Approved"))
        yield* Effect.forkChild(Effect.andThen(Effect.replicateEffect(Effect.yieldNow, 20), ask))
        yield* turn.artifact("answer", yield* turn.waitFor("approve"))
      })
    )
  )
  expect(textOf(await run(engine.send("go")))).toBe("Approved")
})

describe("an Effect timer beside a wait", () => {
  it.each([
    ["the wait", (turn) => turn.waitFor("never")],
    ["a step and the wait", (turn) => Effect.andThen(turn.step("first", Effect.void), turn.waitFor("never"))]
  ])("fires when it is a timeout around %s", async (_, wait) => {
    const { text } = await play(
      effectAgent((turn) =>
        Effect.andThen(Effect.timeoutOption(wait(turn), "1 minute"), turn.artifact("answer", "late"))
      )
    )
    expect(text).toBe("late")
  })

  it("does not keep the turn in memory when it ticks for ever", async () => {
    const { state, logged } = await play(
      effectAgent((turn) =>
        Effect.andThen(
          Effect.forkScoped(Effect.forever(Effect.sleep("1 second"))),
          turn.sleep("night", "1 day")
        )
      )
    )
    expect([state, logged("Suspended").length]).toEqual(["COMPLETED", 1])
  })
})
