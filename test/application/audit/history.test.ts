import { expect, test } from "vitest"
import { diffTask, readLog, taskAt } from "../../../src/audit.ts"
import { foldFrames, userMessage } from "../../../src/index.ts"
import { liveStore } from "./support.ts"

test("the task at each generation is what its stream had shown by then", async () => {
  const store = await liveStore("memory")
  const frames = await store.collect(store.engine.stream("steps 3 0"))
  const { id } = frames[0].task
  for (const [index, { generation }] of frames.entries())
    expect(await store.run(taskAt(id, generation))).toEqual({
      generation,
      task: foldFrames(frames.slice(0, index + 1))
    })
  expect((await store.run(taskAt(id))).task).toEqual(await store.run(store.engine.get({ id })))
  await expect(store.run(taskAt(id, 7))).rejects.toThrow("has no generation 7: its last is 6")
  await expect(store.run(taskAt(id, 0))).rejects.toThrow("its first is 1")
  await expect(store.run(taskAt("other"))).rejects.toThrow("There is no task other")
})

test("goes back to a time, and says what has changed since", async () => {
  const store = await liveStore("memory")
  const taskId = await store.send("ask")
  const parked = new Date()
  await expect.poll(Date.now).toBeGreaterThan(parked.getTime())
  await store.send({ message: { ...userMessage("hello"), taskId } })
  expect((await store.run(taskAt(taskId, parked))).generation).toBe(3)
  await expect(store.run(taskAt(taskId, new Date(0)))).rejects.toThrow("began later")
  expect(await store.run(diffTask(taskId, parked))).toEqual(
    expect.arrayContaining([
      { path: "status.state", before: "TASK_STATE_INPUT_REQUIRED", after: "TASK_STATE_COMPLETED" },
      { path: "artifacts", before: undefined, after: [{ artifactId: "answer", parts: [{ text: "hello" }] }] }
    ])
  )
  expect(await store.run(diffTask(taskId, 3, parked))).toEqual([])
})

test("reads a log from inside a commit, and stops at a gap", async () => {
  const store = await liveStore("sqlite")
  const taskId = await store.send("hello")
  const entries = await store.collect(readLog(taskId, 1))
  expect(entries.map(({ version, generation, event }) => [version, generation, event.type])).toEqual([
    [2, 1, "Claimed"],
    [3, 2, "StatusChanged"],
    [4, 3, "ArtifactUpdated"],
    [5, 4, "StatusChanged"]
  ])
  await store.sql("DELETE FROM a2a_commits WHERE version = 3")
  await expect(store.collect(readLog(taskId))).rejects.toThrow("damaged after version 0")
})
