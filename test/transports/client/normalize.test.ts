/** Answers and cards that break the specification, as real agents' do. */
import * as jose from "jose"
import { describe, expect, it } from "vitest"
import { fetchCard, foldFrames, textOf } from "../../../src/client.ts"
import { canonicalJson } from "../../../src/support/json.ts"
import {
  cardFor,
  chunk,
  clientOf,
  collect,
  failureOf,
  mock,
  mocked,
  status,
  task
} from "../../application/client/support.ts"

const ids = { taskId: "t", contextId: "c" }
const done = task("COMPLETED", "Hi")
const said = (text, more = {}) => ({ messageId: "m", role: "ROLE_AGENT", parts: [{ text }], ...more })
const withParts = (...parts) => ({ ...done, artifacts: [{ artifactId: "a", parts }] })

const sent = async (answer, protocolVersion = "1.0") => {
  const { url } = await mock((_, { result }) => result(answer))
  const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion }]
  return (await clientOf(cardFor(url, { supportedInterfaces }))).send("go")
}

describe.each(["1.0", "0.3"])("from an interface of %s", (version) => {
  it.each([
    ["a bare task", done],
    ["a task with a kind", { ...withParts({ kind: "text", text: "Hi" }), kind: "task" }],
    ["a state in lower case", { task: { ...done, status: { state: "completed" } } }],
    ["a state alone", { task: { ...done, status: "COMPLETED" } }],
    ["a time that is none", { task: { ...done, status: { ...done.status, timestamp: "noon" } } }],
    [
      "a status message with no parts",
      { task: { ...done, status: { ...done.status, message: said("", { parts: [] }) } } }
    ],
    [
      "flawed history",
      { task: { ...done, history: [said("x", { role: "tool" }), said("", { parts: [] }), 7] } }
    ],
    ["metadata that is a list", { task: { ...done, metadata: [1] } }],
    ["a part of an unknown kind", { task: withParts({ kind: "video", frames: 3 }, { text: "Hi" }) }],
    ["members that are not set", { task: withParts({ text: "Hi", raw: "", url: null, data: null }) }],
    ["a string for a part", { task: withParts("Hi") }]
  ])("reads %s", async (_, answer) => {
    expect(await sent(answer, version)).toEqual({ task: done })
  })

  it("keeps every kind of part beside a flaw", async () => {
    const parts = [
      { url: "https://a.example/x", mediaType: "image/png" },
      { raw: "AQID" },
      { data: [1] },
      { data: null }
    ]
    const file = { kind: "file", file: { bytes: "AQID", name: "x.bin", mimeType: "a/b" } }
    expect(await sent({ ...withParts(...parts, file), metadata: 1 }, version)).toEqual({
      task: withParts(...parts, { raw: "AQID", filename: "x.bin", mediaType: "a/b" })
    })
  })

  it("takes a time without a zone for UTC", async () => {
    const { task } = await sent(
      { task: { ...done, status: { ...done.status, timestamp: "2026-01-31 09:30:00.123456" } } },
      version
    )
    expect(task?.status.timestamp).toBe("2026-01-31T09:30:00.123456Z")
  })

  it("reads a reply with no id and another word for the agent", async () => {
    const { message } = await sent({ role: "assistant", parts: [{ type: "text", text: "Hi" }] }, version)
    expect(message).toMatchObject({ role: "ROLE_AGENT", parts: [{ text: "Hi" }] })
  })

  it.each([
    ["task.status.state", { task: { ...done, status: { state: "DONE" } } }],
    ["task.id", { task: { ...done, id: undefined } }],
    ["task.artifacts[0].parts[0].text", { task: withParts({ text: {} }) }],
    ["task.artifacts[0].parts[0].raw", { task: withParts({ raw: "*" }) }],
    ["task.artifacts[0].parts[0]", { task: withParts({ kind: "file", file: {} }) }],
    ["task.artifacts[0].parts[0]", { task: withParts({ text: "a", data: {} }) }]
  ])("names %s where the meaning is not plain", async (field, answer) => {
    expect((await failureOf(sent(answer, version))).message).toContain(`${field}: `)
  })
})

it("reads a stream of mixed versions, empty chunks and unknown frames", async () => {
  const { client } = await mocked((_, { events, wrap }) => {
    const frames = [
      { task: task("SUBMITTED") },
      {
        ...ids,
        kind: "status-update",
        status: { state: "TASK_STATE_WORKING", message: said("", { parts: [] }) }
      },
      { presenceUpdate: { ...ids, typing: true } },
      { ...ids, kind: "thought" },
      {
        ...ids,
        kind: "artifact-update",
        artifact: { artifactId: "a", parts: [{ kind: "text", text: "H" }] }
      },
      chunk("i"),
      { artifactUpdate: { taskId: "t", artifact: { artifactId: "a" }, lastChunk: true } },
      status("COMPLETED")
    ]
    const noise = 'event: heartbeat\ndata: tick\n\ndata: {"jsonrpc":"2.0","method":"ping"}\n\ndata: {}\n\n'
    events().end(frames.map((frame) => `${noise}data: ${wrap(frame)}\n\n`).join(""))
  })
  const events = await collect(client.stream("go"))
  expect([events.length, textOf(foldFrames(events) ?? {})]).toEqual([6, "Hi"])
})

it.each([
  ["JSONRPC", { jsonrpc: "2.0", id: 1, error: "Out of cheese" }, "Out of cheese"],
  ["HTTP+JSON", { error: "Out of cheese" }, "invalid SendStreamingMessage result"]
])("does not skip an error in an unknown form on %s", async (binding, frame, cause) => {
  const { client } = await mocked((_, { events }) => events().end(`data: ${JSON.stringify(frame)}\n\n`), {
    card: { binding }
  })
  expect((await failureOf(collect(client.stream("go")))).message).toContain(cause)
})

it("reads a task that is wrapped, under an id that became text", async () => {
  const { client } = await mocked(({ body }, { json }) =>
    json({ id: String(body.id), result: { task: done } })
  )
  expect(await client.get({ id: "t" })).toEqual(done)
})

describe("a card", () => {
  const wellKnown = "/.well-known/agent-card.json"

  /** An agent at `/rpc` that serves this card, and answers on JSON-RPC and REST. */
  const agent = async (cardAt, path = wellKnown) => {
    const peer = await mock(({ url, body }, { json, result }) => {
      if (url === path) json(cardAt(`${peer.url}/rpc`))
      else if (url === "/rpc") result({ task: done })
      else if (url.startsWith("/rpc/") && body) json({ task: done })
      else json({ error: "No such route" }, url === wellKnown ? 200 : 404)
    })
    return peer
  }

  it.each([
    ["whose transport is REST", (url) => ({ name: "A", url, preferredTransport: "REST" }), "HTTP+JSON 0.3"],
    ["that spells JSON-RPC otherwise", (url) => cardFor(url, { binding: "json-rpc" }), "JSONRPC 1.0"],
    [
      "whose interface has no version",
      (url) => cardFor(url, { supportedInterfaces: [{ url, transport: "HTTP+JSON" }] }),
      "HTTP+JSON 1.0"
    ],
    [
      "of 0.3 whose interface has none",
      (url) => cardFor(url, { protocolVersion: "0.3.0", supportedInterfaces: [{ url }] }),
      "JSONRPC 0.3"
    ],
    [
      "of a later 1.x",
      (url) => cardFor(url, { supportedInterfaces: [7, {}, { url, protocolVersion: 1.1 }] }),
      "JSONRPC 1.1"
    ],
    ["that says only HTTP", (url) => ({ name: "A", url, preferredTransport: "http" }), "JSONRPC 0.3"],
    [
      "whose interfaces are mere names",
      (url) => ({ name: "A", url, supportedInterfaces: ["JSONRPC"] }),
      "JSONRPC 0.3"
    ],
    ["whose URL is a path", () => cardFor("/rpc"), "JSONRPC 1.0"],
    [
      "that names the address it listens on",
      (url) => cardFor(url.replace("127.0.0.1", "0.0.0.0")),
      "JSONRPC 1.0"
    ],
    [
      "with flaws in all that a call does not need",
      (url) =>
        cardFor(url, {
          name: null,
          version: 2,
          provider: "Us",
          skills: ["a", {}],
          defaultInputModes: "text",
          signatures: 1,
          capabilities: ["chat"],
          securitySchemes: { a: { type: "magic" } },
          security: "none"
        }),
      "JSONRPC 1.0"
    ]
  ])("is called, if it is one %s", async (_, cardAt, chosen) => {
    const { url } = await agent(cardAt)
    const client = await clientOf(url)
    expect(client.interface.url).toBe(`${url}/rpc`)
    expect(`${client.interface.protocolBinding} ${client.interface.protocolVersion}`).toBe(chosen)
    expect(textOf(await client.send("go"))).toBe("Hi")
  })

  it("is found under its former name", async () => {
    const { url } = await agent(cardFor, "/.well-known/agent.json")
    expect([(await fetchCard(url)).name, (await fetchCard(`${url}/bot`)).name]).toEqual(["Mock", "Mock"])
  })

  it("may list its capabilities", async () => {
    const card = await fetchCard(cardFor("/", { capabilities: ["push_notifications", "jokes", "Streaming"] }))
    expect(card.capabilities).toEqual({ streaming: true, pushNotifications: true })
  })

  it("is overruled by an endpoint, which gets the headers", async () => {
    const [{ url }, real] = [await agent(() => cardFor("http://127.0.0.1:1")), await agent(cardFor)]
    const client = await clientOf(url, { endpoint: `${real.url}/rpc`, headers: { "x-api-key": "k" } })
    expect(textOf(await client.send("go"))).toBe("Hi")
    expect(real.requests).toMatchObject([{ headers: { "x-api-key": "k" } }])
  })

  it("need not offer the binding that is called at an endpoint", async () => {
    const { url } = await agent((url) => cardFor(url, { binding: "PIGEON" }))
    expect(textOf(await (await clientOf(url, { endpoint: `${url}/rpc`, binding: "rest" })).send("go"))).toBe(
      "Hi"
    )
  })

  it("is verified as it came, and then takes no host from whoever serves it", async () => {
    const { privateKey, publicKey } = await jose.generateKeyPair("ES256")
    const trustedKeys = { keys: [{ kty: "RSA" }, await jose.exportJWK(publicKey)] }
    const signed = async (card) => {
      const signer = new jose.FlattenedSign(Buffer.from(canonicalJson(card))).setProtectedHeader({
        alg: "ES256"
      })
      const { payload: _, ...signature } = await signer.sign(privateKey)
      return { ...card, signatures: [signature] }
    }
    const card = await signed(cardFor("/rpc", { binding: "REST", capabilities: ["streaming"] }))
    expect((await fetchCard(card, { trustedKeys })).capabilities).toEqual({ streaming: true })
    const respelled = { ...card, capabilities: { streaming: true } }
    expect((await failureOf(fetchCard(respelled, { trustedKeys })))._tag).toBe("CardNotVerified")
    const { url } = await agent(() => card)
    expect((await failureOf(clientOf(url, { trustedKeys }))).message).toContain("has no HTTP URL")
  })

  it.each(["//127.0.0.1:1/rpc", "http://0.0.0.0:1/rpc"])(
    "sends no secret to another origin by way of %s",
    async (named) => {
      const { url } = await agent(() => cardFor(named))
      expect((await failureOf(clientOf(url, { headers: { "x-api-key": "k" } }))).reason).toBe(
        "foreign-origin"
      )
    }
  )

  it("gets no secret for a scheme that cannot be read", async () => {
    const security = { securitySchemes: { key: { type: "magic" } }, security: [{ key: [] }] }
    const { url, requests } = await agent((url) => cardFor(url, security))
    await (await clientOf(url, { credentials: { key: "secret" } })).send("go")
    expect(JSON.stringify(requests)).not.toContain("secret")
  })
})
