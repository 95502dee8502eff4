/** Peers that frame their answers unusually, or wrongly. */
import { once } from "node:events"
import { createServer } from "node:net"
import { setImmediate, setTimeout } from "node:timers/promises"
import { describe, expect, it, onTestFinished } from "vitest"
import { classify, isRetryable } from "../../../src/client.ts"
import { cardFor, chunk, clientOf, collect, failureOf, mocked, status, task } from "./support.ts"

const rest = { binding: "HTTP+JSON" }
const [first, last] = [chunk("é漢😀", false), status("COMPLETED")]
const [one, two] = [JSON.stringify(first), JSON.stringify(last)]

describe.each([
  ["the dispatcher", undefined],
  ["fetch", fetch]
])("on %s", (_, fetch) => {
  it.each([
    ["CR", `data: ${one}\r\rdata: ${two}\r\r`],
    ["CRLF", `data: ${one}\r\n\r\ndata: ${two}\r\n\r\n`],
    [
      "comments and retry",
      `\uFEFFretry: 5\n\ndata: ${one}\n\n: ping\n\nevent: ping\ndata: 1\n\ndata: ${two}\n\n`
    ],
    [
      "no space, and several lines",
      `data:${one}\n\ndata: ${JSON.stringify(last, null, 1).replaceAll("\n", "\ndata: ")}\n\n`
    ]
  ])("reads events with %s, a byte at a time", async (_, body) => {
    const { client } = await mocked(
      async (_, { events }) => {
        const response = events()
        for (const byte of Buffer.from(body)) await setImmediate(response.write(Uint8Array.of(byte)))
        response.end()
      },
      { card: rest, fetch }
    )
    expect(await collect(client.stream("go"))).toEqual([first, last])
  })

  it("gives a position only to the event that has the id", async () => {
    const body = `id: 1\ndata: ${one}\n\n: ping\n\ndata: ${two}\n\n`
    const { client } = await mocked((_, { events }) => events().end(body), { card: rest, fetch })
    expect(await collect(client.stream("go"))).toEqual([{ ...first, position: "1" }, last])
  })

  it("delivers a large event, and refuses an endless line or body at the limit", async () => {
    const large = chunk("x".repeat(200_000), false)
    const { client } = await mocked(
      ({ body }, { events, wrap, raw }) => {
        if (body.method !== "GetTask") events().write(`data: ${wrap(large)}\n\ndata: `)
        const more = () => raw.write("x".repeat(65_536))
        raw.on("drain", more).write("x".repeat(1_000_000))
      },
      { fetch, maxResponseBytes: 500_000 }
    )
    const events = client.stream("go")[Symbol.asyncIterator]()
    expect((await events.next()).value).toEqual(large)
    expect(await failureOf(events.next())).toMatchObject({
      reason: "too-large",
      message: expect.stringContaining("500000")
    })
    expect(await failureOf(client.get({ id: "t" }))).toMatchObject({ reason: "too-large" })
  })

  it("loses nothing to a reader that is slower than the agent", async () => {
    const texts = Array.from({ length: 3000 }, (_, index) => `${index} ${"é".repeat(100)}`)
    const items = [...texts.map((text) => chunk(text)), last]
    const { client } = await mocked(
      (_, { raw, stream }) => {
        raw.shouldKeepAlive = false
        stream(...items)
      },
      { fetch }
    )
    const events = []
    for await (const event of client.stream("go")) if (events.push(event) % 100 === 1) await setTimeout(2)
    expect(events).toEqual(items)
  })

  it("names a dead port", async () => {
    const { client, server, url } = await mocked(() => {}, { fetch })
    server.close()
    const error = await failureOf(client.get({ id: "t" }))
    expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
    expect(error.message).toContain(`Cannot reach ${url}/: connect ECONNREFUSED`)
  })

  it("refuses a header that HTTP cannot carry, without quoting it", async () => {
    const { client, requests } = await mocked(() => {}, { fetch })
    const error = await failureOf(client.get({ id: "t" }, { serviceParameters: { a: "secret\r\nb: c" } }))
    expect([error._tag, error.message.includes("secret"), requests]).toEqual(["InvalidParams", false, []])
  })
})

it("reads each of a run of like chunks as it would read that chunk alone", async () => {
  const written = (literal, more = "") =>
    JSON.stringify(chunk("?"))
      .replace('"?"', () => literal)
      .replace('"append"', `${more}"append"`)
  const literals = [
    '"a"',
    '""',
    '"\\u00e9\\n"',
    '"\\"text\\":\\"b"',
    '"c"},{"text":"d"',
    '"e","filename":"f"',
    '"f","filename":"f"',
    '"g"'
  ]
  const noted = (text, note) => written(`"${text}"`, `"metadata":{"text":"${note}"},`)
  const lines = [
    ...literals.map((literal) => written(literal)),
    noted("h", "h"),
    noted("h", "i"),
    noted("j", "h")
  ]
  const body = [...lines, written('"k"'), written("7")].map((line) => `data: ${line}\n\n`).join("")
  const { client } = await mocked((_, { events }) => events().end(body), { card: rest })
  const events = []
  const read = async () => {
    for await (const event of client.stream("go")) events.push(event)
  }
  expect((await failureOf(read())).message).toContain("parts[0].text")
  expect(events).toEqual([...lines.map((line) => JSON.parse(line)), chunk("k")])
})

it("names a port that speaks something else", async () => {
  const server = createServer((socket) => socket.resume().end("SSH-2.0\r\n")).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => void server.close())
  const client = await clientOf(cardFor(`http://127.0.0.1:${server.address().port}`))
  expect((await failureOf(client.get({ id: "t" }))).message).toContain("does not speak HTTP/1.1")
})

const page =
  (code) =>
  (_, { raw }) =>
    raw.writeHead(code).end("<!doctype html><title>Oops</title><p>long</p>")

it.each([
  ["an HTML page", page(200), "TransportError", 'HTTP 200 with no A2A result: an HTML page titled "Oops"'],
  ["an HTML 404", page(404), "TransportError", "HTTP 404"],
  ["a proxy's 502", page(502), "Unavailable", "HTTP 502"],
  [
    "another id",
    (_, { json }) => json({ jsonrpc: "2.0", id: 99, result: task("WORKING") }),
    "TransportError",
    "with the id 99"
  ],
  ["other JSON", (_, { json }) => json({ ok: true }), "TransportError", "not a JSON-RPC response"],
  [
    "an invalid task",
    (_, { result }) => result({ id: "t", status: { state: "DONE" } }),
    "TransportError",
    "status.state"
  ],
  ["an empty body", (_, { raw }) => raw.end(), "TransportError", "an empty body"]
])("names %s", async (_, handle, tag, cause) => {
  const { client } = await mocked(handle)
  const error = await failureOf(client.get({ id: "t" }))
  expect([error._tag, error.message]).toEqual([tag, expect.stringContaining(cause)])
  expect([classify(error), isRetryable(error)]).toEqual(
    tag === "Unavailable" ? ["transient", true] : ["internal", false]
  )
})

it("raises an error that comes as a stream's first event", async () => {
  const error = JSON.stringify({ jsonrpc: "2.0", id: 1, error: { code: -32001, message: "No such task" } })
  const { client } = await mocked((_, { events }) => events().end(`data: ${error}\n\n`))
  expect(await failureOf(collect(client.subscribe({ id: "t" })))).toMatchObject({ _tag: "TaskNotFound" })
})

it("delivers the events before a REST error in mid-stream, then raises it", async () => {
  const error = JSON.stringify({ error: { code: 403, message: "No more" } })
  const { client } = await mocked((_, { events }) => events().end(`data: ${one}\n\ndata: ${error}\n\n`), {
    card: rest
  })
  const events = client.stream("go")[Symbol.asyncIterator]()
  expect((await events.next()).value).toEqual(first)
  expect(await failureOf(events.next())).toMatchObject({ _tag: "Forbidden", message: "No more" })
})

it("keeps ids and the tenant within their segments of a REST path", async () => {
  const { client, requests } = await mocked((_, { json }) => json(task("WORKING")), {
    card: rest,
    tenant: "a/b"
  })
  await client.get({ id: "x/y?z:cancel", historyLength: 0 })
  expect((await failureOf(client.get({ id: ".." })))._tag).toBe("InvalidParams")
  expect(requests.map(({ url }) => url)).toEqual(["/a%2Fb/tasks/x%2Fy%3Fz%3Acancel?historyLength=0"])
})
