import { once } from "node:events"
import { connect, createServer } from "node:net"
import { expect, onTestFinished, test } from "vitest"
import { sendRequest, startWebhook } from "../../../application/push/support.ts"
import { describeStores, freshStore, query } from "../../../support/databases.ts"
import { serve } from "../../../support/process.ts"
import { result } from "../../../support/rpc.ts"

const startupOf = ({ username, pathname }) => {
  const packet = Buffer.from(`\0\0\0\0\0\x03\0\0user\0${username}\0database\0${pathname.slice(1)}\0\0`)
  packet.writeInt32BE(packet.length)
  return packet
}

// Signed in, a key of the pooler's own making, and ready.
const greeting = Buffer.from("R\0\0\0\x08\0\0\0\0K\0\0\0\x0c\x7f\0\0\x01\0\0\0\0Z\0\0\0\x05I")
const isIdle = (bytes) => bytes.subarray(-6).toString() === "Z\0\0\0\x05I"

/** A transaction pooler at its worst: it drops start-up parameters, and changes session after every transaction. */
const startPooler = async (url) => {
  const target = new URL(url)
  const sockets = []
  const session = async () => {
    const socket = connect({ host: target.hostname, port: Number(target.port), noDelay: true })
    sockets.push(socket.on("error", () => {}))
    socket.write(startupOf(target))
    await new Promise((resolve) => socket.on("data", (bytes) => isIdle(bytes) && resolve()))
    return socket
  }
  const server = createServer({ noDelay: true }, async (client) => {
    sockets.push(client.on("error", () => {}))
    const sessions = await Promise.all([session(), session()])
    for (const socket of sessions)
      socket.on("data", (bytes) => (client.write(bytes), isIdle(bytes) && sessions.reverse()))
    client.once("data", () => client.on("data", (bytes) => sessions[0].write(bytes)).write(greeting))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => (server.close(), sockets.forEach((socket) => socket.destroy())))
  return Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` }).href
}

describeStores(["postgres"], (kind) => {
  test("a pooler that nobody has named carries sends with webhooks, to a schema of their own", async () => {
    const [url, hook] = [await freshStore(kind), await startWebhook()]
    const store = `${await startPooler(url)}?sslmode=disable&schema=agents`
    const server = await serve(["--demo", "--store", store, "--allow-private-webhooks"])
    const send = () => result(server.url, "SendMessage", sendRequest("hello", { url: hook.url }))
    const sent = await Promise.all(Array.from({ length: 32 }, send))
    expect(new Set(sent.map(({ task }) => task.status.state))).toEqual(new Set(["TASK_STATE_COMPLETED"]))
    await expect.poll(() => hook.accepted.length).toBe(32 * 4)
    expect(await query(url, "SELECT id FROM agents.a2a_tasks")).toHaveLength(32)
  })
})
