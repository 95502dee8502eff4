import { expect, test } from "vitest"
import { describeStores, freshStore, query, sqlKinds } from "../support/databases.ts"
import { answerOf, message, pieces, result } from "../support/rpc.ts"
import { expectCleanAudit, expectGapless, keyed, node, reaches, start, watch } from "./support.ts"

describeStores(sqlKinds, (kind) => {
  test("subscribe, cancel, answer and keyed retry work through the other node", async () => {
    const store = await freshStore(kind)
    const [one, other] = await Promise.all([node(store), node(store)])

    const subscribing = async () => {
      const watcher = await watch(other, (await start(one, "chunks 20 30")).id)
      await watcher.ended
      expectGapless(watcher.frames)
      expect(watcher.text()).toBe(pieces("chunk", 20))
      expect(watcher.frames.at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED")
    }

    const canceling = async () => {
      const { id } = await start(one, "chunks 100000 1")
      const watcher = await watch(one, id)
      await watcher.sees("chunk-2 ")
      const canceled = await result(other.url, "CancelTask", { id })
      await watcher.ended
      expect(watcher.frames.at(-1).statusUpdate.status.state).toBe("TASK_STATE_CANCELED")
      expect(watcher.text()).toBe(answerOf(canceled))
      expect(await result(one.url, "GetTask", { id })).toEqual(canceled)
    }

    const answering = async () => {
      const asked = await result(one.url, "SendMessage", { message: message("ask") })
      const { task } = await result(other.url, "SendMessage", {
        message: message("this", { taskId: asked.task.id })
      })
      expect(answerOf(task)).toBe("this")
      expect(await reaches(one, task.id, "COMPLETED")).toEqual(task)
    }

    const retrying = async () => {
      const key = keyed()
      const sends = [one, other, one, other].map(({ url }) =>
        result(url, "SendMessage", { message: message("steps 2 20", { contextId: "keyed" }) }, key)
      )
      const [first, ...repeats] = await Promise.all(sends)
      expect(answerOf(first.task)).toBe(pieces("step", 2))
      expect(repeats).toEqual([first, first, first])
    }

    await Promise.all([subscribing(), canceling(), answering(), ...Array.from({ length: 10 }, retrying)])
    expect(await query(store, "SELECT id FROM a2a_tasks WHERE context_id = 'keyed'")).toHaveLength(10)
    await expectCleanAudit(store)
  })
})
