import { expect, test } from "vitest"
import { describeStores, freshStore, query, serverKinds } from "../support/databases.ts"
import { answerOf, pieces, result } from "../support/rpc.ts"
import { eventually, expectCleanAudit, expectGapless, node, reaches, start, watch } from "./support.ts"

describeStores(serverKinds, (kind) => {
  const twoNodes = async () => {
    const store = await freshStore(kind)
    const [owner, other] = await Promise.all([1, 2].map(() => node(store, "--lease", "1s", "--linger", "0")))
    return { store, owner, other }
  }

  test("when the owner is killed, a watcher on the other node sees each step once", async () => {
    const { store, owner, other } = await twoNodes()
    const { id } = await start(owner, "steps 100000 20")
    const watcher = await watch(other, id)
    await watcher.sees("step-1 ")
    await owner.stop("SIGKILL")
    const stepsIn = (task) => task.artifacts[0].parts.length
    await watcher.sees(`step-${stepsIn(await result(other.url, "GetTask", { id })) + 3} `)
    const canceled = await result(other.url, "CancelTask", { id })
    await watcher.ended
    expectGapless(watcher.frames)
    expect([watcher.text(), answerOf(canceled)]).toEqual(Array(2).fill(pieces("step", stepsIn(canceled))))
    expect(await query(store, `SELECT 1 FROM a2a_commits WHERE body LIKE '%"crash"%'`)).not.toEqual([])
    await expectCleanAudit(store)
  })

  test("an owner frozen past its lease writes nothing after it wakes", async () => {
    const { store, owner, other } = await twoNodes()
    // So many that the owner is likely to be frozen in the middle of a commit.
    const tasks = await Promise.all(Array.from({ length: 30 }, () => start(owner, "steps 25 40")))
    const watcher = await watch(owner, tasks[0].id)
    await watcher.sees("step-1 ")
    owner.child.kill("SIGSTOP")
    for (const { id } of tasks)
      expect(answerOf(await reaches(other, id, "COMPLETED"))).toBe(pieces("step", 25))
    const log = () => query(store, "SELECT task_id, hash FROM a2a_commits ORDER BY task_id, version")
    const before = await log()

    owner.child.kill("SIGCONT")
    await watcher.ended
    expect(watcher.text()).toBe(pieces("step", 25))
    await eventually(() => result(owner.url, "GetTask", { id: tasks[0].id }))
    await eventually(() => expect(owner.output.stderr).toContain("This node lost its lease"))
    expect(other.output.stderr).toContain("whose lease has run out")
    // A node that stops has stored, or failed to store, all that it had.
    expect(await owner.stop("SIGTERM")).toBe(0)
    expect(await log()).toEqual(before)
    await expectCleanAudit(store)
  })
})
