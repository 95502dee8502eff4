// cpu.mjs CLIENT URL CALLS CHUNKS: prints the CPU that a client library spends on a call and on an event.
import assert from "node:assert/strict"

const [name, url, calls, chunks] = process.argv.slice(2)

const clients = {
  async official() {
    const { Message } = await import("@a2a-js/sdk")
    const client = await new (await import("@a2a-js/sdk/client")).ClientFactory().createFromUrl(url)
    const request = (text) => ({
      message: Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] })
    })
    return {
      send: async (text) => (await client.sendMessage(request(text))).artifacts[0].parts[0].content.value,
      stream: (text) => client.sendMessageStream(request(text))
    }
  },
  async promise() {
    const client = await (await import("a2a-ledger/client")).connect(url)
    return {
      send: async (text) => (await client.send(text)).task.artifacts[0].parts[0].text,
      stream: client.stream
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

const readStream = async () => {
  let events = 0
  for await (const _ of client.stream(`chunks ${chunks}`)) events++
  assert.equal(events, Number(chunks) + 4)
}

const cpuOf = async (work, count) => {
  await work()
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / count
}

if (chunks === undefined) await sendAll()
else
  console.log(JSON.stringify({ call: await cpuOf(sendAll, calls), event: await cpuOf(readStream, chunks) }))
