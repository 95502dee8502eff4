import { existsSync } from "node:fs"
import { expect, it } from "vitest"
import { run, serve, sqliteStore } from "../../support/process.ts"
import { message, result } from "../../support/rpc.ts"
import { apiOf } from "./support.ts"

it("shows a server's memory store with serve --inspector", async () => {
  const server = await serve(["--demo", "--store", "memory", "--inspector"])
  const [, url] = await server.printed(/The inspector is at (\S+)\n/)
  const { task } = await result(server.url, "SendMessage", { message: message("hello") })
  expect((await apiOf(url).api("tasks")).tasks).toMatchObject([{ id: task.id, title: "hello" }])
  expect(await server.stop("SIGTERM")).toBe(0)
})

it("creates no database to inspect", async () => {
  const store = sqliteStore()
  expect(await run(["inspect", "--store", store])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("there is no such file")
  })
  expect(existsSync(store.replace("sqlite:", ""))).toBe(false)
})
