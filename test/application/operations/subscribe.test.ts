import { Deferred, Effect, Fiber, Stream } from "effect"
import { expect, it } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Agent, foldFrames, textOf, userMessage } from "../../../src/index.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { startEngine } from "../../support/engine.ts"
import { sqliteStore } from "../../support/process.ts"
import { pieces } from "../../support/rpc.ts"

const from = (generation) => ({ serviceParameters: { "last-event-id": String(generation) } })
const generations = (frames) => frames.map(({ generation }) => generation)
const start = (agent = demo) => startEngine(agent, { store: storeFromUrl(sqliteStore()) })

it("resumes an ended task from every position, across an old question, with the task as it was there", async () => {
  const { engine, run } = await start()
  const asked = await run(Stream.runCollect(engine.stream("ask")))
  const { id } = asked[0].task
  const { task } = await run(engine.send({ message: userMessage("steps 3 0", { taskId: id }) }))
  const whole = await run(Stream.runCollect(engine.subscribe({ id }, from(1))))
  expect(whole.slice(0, asked.length)).toEqual(asked)
  for (const [index, { generation }] of whole.entries()) {
    const [snapshot, ...tail] = await run(Stream.runCollect(engine.subscribe({ id }, from(generation))))
    const { status, artifacts } = foldFrames(whole.slice(0, index + 1))
    expect([snapshot.generation, snapshot.task.status, snapshot.task.artifacts]).toEqual([
      generation,
      status,
      artifacts
    ])
    expect(tail).toEqual(whole.slice(index + 1))
    expect(foldFrames([snapshot, ...tail])).toMatchObject({ status: task.status, artifacts: task.artifacts })
  }
})

it.each(["0", "99", "-1", "1.5", "abc", ""])("ignores the Last-Event-ID %j", async (id) => {
  const { engine, run } = await start()
  const { task } = await run(engine.send("x"))
  expect((await run(Effect.flip(Stream.runDrain(engine.subscribe({ id: task.id }, from(id))))))._tag).toBe(
    "UnsupportedOperation"
  )
})

it("stays open on a parked task, and shows all subscribers the same next turn", async () => {
  const { engine, run } = await start()
  const { task } = await run(engine.send("ask"))
  const streams = await run(
    Effect.gen(function* () {
      const watchers = []
      for (let index = 0; index < 3; index++) {
        const attached = yield* Deferred.make()
        const frames = Stream.tap(engine.subscribe({ id: task.id }), () => Deferred.succeed(attached, true))
        watchers.push(yield* Effect.forkChild(Stream.runCollect(frames)))
        yield* Deferred.await(attached)
      }
      yield* engine.send({ message: userMessage("chunks 4", { taskId: task.id }) })
      return yield* Fiber.joinAll(watchers)
    })
  )
  expect(textOf(foldFrames(streams[0]))).toBe(pieces("chunk", 4))
  expect(streams).toEqual([streams[0], streams[0], streams[0]])
})

it("gives a reader that stalls until the task has ended every frame, from the store", async () => {
  const ended = Deferred.makeUnsafe()
  const { engine, run } = await start(
    Agent.make({ ...demo, run: (turn) => Effect.ensuring(demo.run(turn), Deferred.succeed(ended, true)) })
  )
  const frames = await run(
    Stream.runCollect(Stream.tap(engine.stream("steps 100 0"), () => Deferred.await(ended)))
  )
  expect(generations(frames)).toEqual(Array.from({ length: 103 }, (_, index) => index + 1))
  expect(textOf(foldFrames(frames))).toBe(pieces("step", 100))
})

it("fails a stream when the node stops, rather than ending it", async () => {
  const { engine, run } = await start()
  const frames = Stream.tap(engine.stream("sleep 60000"), () => engine.shutdown)
  expect((await run(Effect.flip(Stream.runDrain(frames))))._tag).toBe("Unavailable")
})
