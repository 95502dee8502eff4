import { expect, test } from "vitest"
import { describeStores, freshStore, query, serverKinds } from "../support/databases.ts"
import { answerOf, message, pieces, result } from "../support/rpc.ts"
import {
  eventually,
  expectCleanAudit,
  expectGapless,
  keyed,
  node,
  reaches,
  readiness,
  start,
  watch
} from "./support.ts"

// No lease runs out in these tests: what goes on has been handed over.
const longLease = ["--lease", "10m"]

describeStores(serverKinds, (kind) => {
  test("on SIGTERM a node leaves new turns to another, lets short turns finish, hands over long ones and ends its streams", async () => {
    const store = await freshStore(kind)
    const [leaving, staying] = await Promise.all([
      node(store, ...longLease, "--drain", "2s"),
      node(store, ...longLease)
    ])
    const long = await start(leaving, "steps 100000 100")
    const before = await watch(leaving, long.id)
    const short = await start(leaving, "sleep 300")
    const exited = leaving.stop("SIGTERM")
    await eventually(async () => expect(await readiness(leaving)).toBe(503))
    expect(answerOf((await result(leaving.url, "SendMessage", { message: message("late") })).task)).toBe(
      "late"
    )
    expect(await exited).toBe(0)
    await before.ended

    const after = await watch(staying, long.id, before.frames.at(-1).id)
    await eventually(() => expect(after.text()).toContain("step-"))
    const canceled = await result(staying.url, "CancelTask", { id: long.id })
    await after.ended
    expectGapless([...before.frames, ...after.frames.slice(1)])
    expect(answerOf(canceled)).toBe(pieces("step", canceled.artifacts[0].parts.length))
    await reaches(staying, short.id, "COMPLETED")
    const released = await query(store, "SELECT task_id FROM a2a_commits WHERE body LIKE '%handover%'")
    expect(released).toEqual([{ task_id: long.id }])
    await expectCleanAudit(store)
  })

  test("a rolling restart under load loses nothing and runs nothing twice", async () => {
    const store = await freshStore(kind)
    const startNode = () => node(store, ...longLease, "--drain", "0")
    const nodes = await Promise.all([startNode(), startNode()])
    const answered = []
    let turn = 0
    let isRolling = true
    const client = async () => {
      while (isRolling) {
        const [request, key] = [{ message: message("steps 3 60") }, keyed()]
        answered.push(
          (await eventually(() => result(nodes[turn++ % 2].url, "SendMessage", request, key))).task
        )
      }
    }
    const moreAnswers = (wanted = answered.length + 12) =>
      eventually(() => expect(answered.length).toBeGreaterThan(wanted))

    const clients = Array.from({ length: 12 }, client)
    for (const index of [0, 1]) {
      await moreAnswers()
      expect(await nodes[index].stop("SIGTERM")).toBe(0)
      nodes[index] = await startNode()
    }
    await moreAnswers()
    isRolling = false
    await Promise.all(clients)

    // A node that stops answers its waiting callers with the task as it stands.
    for (const { id } of answered)
      expect(answerOf(await reaches(nodes[0], id, "COMPLETED"))).toBe(pieces("step", 3))
    const stored = await query(store, "SELECT id FROM a2a_tasks")
    expect(stored).toHaveLength(answered.length)
    expect(new Set(stored.map(({ id }) => id))).toEqual(new Set(answered.map(({ id }) => id)))
    expect(await query(store, "SELECT task_id FROM a2a_commits WHERE body LIKE '%handover%'")).not.toEqual([])
    await expectCleanAudit(store)
  })
})
