// cpu.mjs CLIENT URL CALLS: prints the CPU that a client library spends on a call.
import assert from "node:assert/strict"

const [name, url, calls] = process.argv.slice(2)

const clients = {
  async official() {
    const { Message } = await import("@a2a-js/sdk")
    const client = await new (await import("@a2a-js/sdk/client")).ClientFactory().createFromUrl(url)
    const request = (text) => ({
      message: Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] })
    })
    return {
      send: async (text) => (await client.sendMessage(request(text))).artifacts[0].parts[0].content.value
    }
  },
  async promise() {
    const client = await (await import("a2a-ledger/client")).connect(url)
    return {
      send: async (text) => (await client.send(text)).task.artifacts[0].parts[0].text
    }
  }
}

const client = await clients[name]()

const sendAll = async () => {
  let sent = 0
  const sendOn = async () => {
    while (sent < Number(calls)) {
      const text = `call ${sent++}`
      assert.equal(await client.send(text), text)
    }
  }
  await Promise.all(Array.from({ length: 16 }, sendOn))
}

await sendAll()
const before = process.cpuUsage()
await sendAll()
const { user, system } = process.cpuUsage(before)
console.log((user + system) / calls)
