import { once } from "node:events"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { serve } from "../../support/process.ts"
import { message, result } from "../../support/rpc.ts"
import { upgradeStatus } from "../../transports/http/support.ts"
import { seenBy } from "./support.ts"
import { canList, dial, wires } from "./wires.ts"

const serveMirror = (...flags) =>
  serve([join(import.meta.dirname, "mirror-agent.ts"), "--store", "memory", "--grpc-port", "0", ...flags])

/** Like nginx's bare `proxy_pass`, it leaves no sign that a call came from elsewhere. */
const bareProxy = async (url) => {
  const proxy = createServer((socket) => {
    const upstream = connect(Number(new URL(url).port), "127.0.0.1")
    for (const end of [socket, upstream]) end.on("error", () => {})
    socket.pipe(upstream).pipe(socket)
  }).listen(0, "127.0.0.1")
  onTestFinished(() => void proxy.close())
  await once(proxy, "listening")
  return `http://127.0.0.1:${proxy.address().port}/`
}

/** What the second of two sends to a context is shown of the first. */
const earlierIn = async (url, contextId) => {
  const send = () => result(url, "SendMessage", { message: message("secret", { contextId }) })
  await send()
  return seenBy(await send()).earlier
}

test("a default server shows a stranger nothing, whether by a list, a guessed context or a web page", async () => {
  const server = await serveMirror()
  const url = await bareProxy(server.url)
  expect(await earlierIn(url, "chat-1")).toEqual([])
  await expect.poll(() => server.output.stdout + server.output.stderr).toContain("--share-anonymous-tasks")
  expect(await earlierIn(url, crypto.randomUUID())).toHaveLength(1)

  for (const wire of wires.filter(canList)) {
    const { error } = await (await dial(url, wire))("ListTasks")
    expect(error).toMatchObject({
      _tag: "Forbidden",
      message: expect.stringContaining("shareAnonymousTasks (--share-anonymous-tasks)")
    })
  }

  expect(await upgradeStatus(server.url, { origin: "http://localhost:3000" })).toBe(403)
  expect(await upgradeStatus(server.url, { origin: new URL(server.url).origin })).toBe(101)
})

test("--share-anonymous-tasks makes all callers one user, and --cors lets a page in", async () => {
  const { url } = await serveMirror("--share-anonymous-tasks", "--cors", "http://localhost:3000")
  expect(await earlierIn(url, "chat-1")).toHaveLength(1)
  expect((await result(url, "ListTasks", {})).totalSize).toBe(2)
  expect(await upgradeStatus(url, { origin: "http://localhost:3000" })).toBe(101)
})

test("the demo does not share tasks once other machines are let in", async () => {
  const { url } = await serve(["--demo", "--store", "memory", "--allow-anonymous"])
  await expect(result(url, "ListTasks", {})).rejects.toThrow("--share-anonymous-tasks")
})
