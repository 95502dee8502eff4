import { expect, test } from "vitest"
import { isInstalled } from "../support/database-servers.ts"
import { describeStores, privateServer, query, serverKinds } from "../support/databases.ts"
import { answerOf, message, pieces, rpc } from "../support/rpc.ts"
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

describeStores(serverKinds, (kind) => {
  test.skipIf(!isInstalled(kind) && !process.env.CI)(
    "a database restart gives callers a retryable error, and turns go on where they were",
    async () => {
      const database = await privateServer(kind)
      const [owner, other] = await Promise.all([1, 2].map(() => node(database.url, "--lease", "3s")))
      const { id } = await start(owner, "steps 8 100")
      const watcher = await watch(other, id)
      await watcher.sees("step-1 ")

      await database.crash()
      for (const each of [owner, other]) await eventually(async () => expect(await readiness(each)).toBe(503))
      const key = keyed()
      const send = () => rpc(other.url, "SendMessage", { message: message("hello") }, key)
      for (const { error } of [await send(), await rpc(owner.url, "GetTask", { id })])
        expect(error.data[0].reason).toBe("UNAVAILABLE")

      await database.start()
      await watcher.ended
      expectGapless(watcher.frames)
      expect(watcher.text()).toBe(pieces("step", 8))
      expect(answerOf(await reaches(other, id, "COMPLETED"))).toBe(pieces("step", 8))
      expect(answerOf((await send()).result.task)).toBe("hello")
      for (const each of [owner, other]) await eventually(async () => expect(await readiness(each)).toBe(200))
      expect(await query(database.url, "SELECT id FROM a2a_tasks")).toHaveLength(2)
      await expectCleanAudit(database.url)
    }
  )
})
