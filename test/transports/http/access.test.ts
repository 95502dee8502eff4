import { describe, expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Auth } from "../../../src/index.ts"
import { handlers } from "../../../src/node.ts"
import { engineLayer, listen, startEngine } from "../../support/engine.ts"
import {
  call,
  envelope,
  hosts,
  http,
  reasonOf,
  sendBody,
  serveListener,
  unfinished,
  upgradeStatus
} from "./support.ts"

const key = "a-key-that-is-long-enough-to-be-one"
const auth = Auth.apiKeys([{ key, subject: "me" }])

const unshared = { shareAnonymousTasks: false }

/** How many tasks a caller is shown once it has started one, or why none. */
const listed = async (url, headers = {}) => {
  expect((await call(url, { body: sendBody("hi"), headers })).body).toHaveProperty("result")
  const reply = await call(`${url}tasks`, { headers })
  return reply.body.totalSize ?? reasonOf(reply)
}

describe("on loopback", () => {
  test("a foreign Host or Origin is refused, upgrades included", async () => {
    const options = {
      publicUrl: "https://agents.example/a",
      cors: ["https://App.example/"],
      allowAnonymous: true
    }
    const { url } = await listen(demo, {}, options)
    for (const [headers, allowed] of [
      [{ host: "LOCALHOST:1" }, true],
      [{ host: "[::1]:4100" }, true],
      [{ host: "agents.example" }, true],
      [{ origin: "https://agents.example" }, true],
      [{ origin: "https://app.example" }, true],
      [{ host: "rebound.example", origin: "http://rebound.example" }, false],
      [{ host: "127.0.0.1.rebound.example" }, false],
      [{ host: "notlocalhost" }, false],
      [{ origin: "https://app.example.other.example" }, false],
      [{ origin: "null" }, false]
    ]) {
      const statuses = [
        (await call(url, { headers, body: envelope("ListTasks") })).status,
        (await call(`${url}tasks`, { headers })).status,
        (await call(`${url}.well-known/agent-card.json`, { headers })).status,
        await upgradeStatus(url, headers)
      ]
      expect([headers, statuses]).toEqual([headers, allowed ? [200, 200, 200, 101] : [403, 403, 403, 403]])
    }
    expect(await upgradeStatus(`${url}elsewhere`)).toBe(404)
    // A development server that passes on its own page's calls keeps that page's Origin.
    expect((await call(`${url}tasks`, { headers: { origin: "http://localhost:5173" } })).status).toBe(200)
  })
})

describe("on another address", () => {
  const everywhere = async (engineOptions, options) =>
    (await listen(demo, engineOptions, { host: "0.0.0.0", ...options })).url.replace("0.0.0.0", "127.0.0.1")

  test("a server with no authenticator does not start", async () => {
    await expect(everywhere()).rejects.toThrow("--allow-anonymous")
  })

  test("anonymous callers who are let in cannot list, and foreign pages get no WebSocket", async () => {
    const url = await everywhere(unshared, { allowAnonymous: true })
    const host = "agents.example"
    expect(await listed(url, { host })).toBe("PERMISSION_DENIED")
    expect(await upgradeStatus(url, { host, origin: `https://${host}` })).toBe(101)
    expect(await upgradeStatus(url, { host, origin: "http://localhost" })).toBe(403)
  })

  test("a caller who signs in can list", async () => {
    expect(await listed(await everywhere({ auth }), { "x-api-key": key })).toBe(1)
  })
})

describe("in another's server", () => {
  test.for(["Express", "Hono", "an HttpRouter"])("%s takes other names only when told to", async (name) => {
    const headers = { host: "agents.example", "x-api-key": key }
    const refused = await call(await hosts[name](engineLayer(demo)), { headers, body: sendBody("hi") })
    expect([refused.status, refused.body.error.message]).toEqual([
      403,
      expect.stringContaining("authenticator")
    ])
    expect(
      await listed(await hosts[name](engineLayer(demo, unshared), { allowAnonymous: true }), headers)
    ).toBe("PERMISSION_DENIED")
    expect(await listed(await hosts[name](engineLayer(demo, { auth })), headers)).toBe(1)
  })

  test("another machine is refused whatever Host it claims", async () => {
    const { node } = await (await startEngine(demo)).run(handlers())
    const url = await serveListener((request, response) => {
      Object.defineProperty(request.socket, "remoteAddress", { value: "192.0.2.1" })
      node(request, response)
    })
    expect(reasonOf(await call(`${url}/tasks`))).toBe("PERMISSION_DENIED")
  })

  test.for(Object.keys(hosts))(
    "anonymous callers of %s cannot list, even from this machine",
    async (name) => {
      expect(await listed(await hosts[name](engineLayer(demo, unshared)))).toBe("PERMISSION_DENIED")
    }
  )
})

test("a caller who cannot sign in is told how, before its body has come", async () => {
  const { url } = await listen(demo, { auth })
  const challenged = { status: 401, headers: { "www-authenticate": expect.stringMatching(/\w/) } }
  for (const path of ["", "message:send", "v1/message:send"]) {
    expect(await unfinished(url + path, "{", { "content-length": 1_000_000 })).toMatchObject(challenged)
  }
  expect(await call(url, { body: envelope("ListTasks", {}, "mine") })).toMatchObject({
    ...challenged,
    body: { id: "mine" }
  })
  for (const path of [".well-known/agent-card.json", "healthz", "readyz"]) {
    expect((await http(url + path)).status).toBe(200)
  }
})

describe("CORS", () => {
  const preflight = (url, origin) =>
    http(url, {
      method: "OPTIONS",
      headers: {
        origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-api-key"
      }
    })

  test("is off unless asked for", async () => {
    const { url } = await listen(demo)
    const { status, headers } = await preflight(url, "http://localhost:5173")
    expect([status, headers["access-control-allow-origin"]]).toEqual([405, undefined])
  })

  test.for(Object.keys(hosts))("in %s lets the named origins read replies and refusals", async (name) => {
    const origin = "https://app.example"
    const url = await hosts[name](engineLayer(demo, { auth }), { cors: [origin] })
    const shared = { "access-control-allow-origin": origin, vary: expect.stringContaining("Origin") }
    expect(await preflight(url, origin)).toMatchObject({
      status: 204,
      headers: {
        ...shared,
        "access-control-allow-methods": "POST",
        "access-control-allow-headers": "x-api-key"
      }
    })
    expect(await call(`${url}tasks`, { headers: { origin } })).toMatchObject({ status: 401, headers: shared })
    const card = await http(`${url}.well-known/agent.json`, { headers: { origin } })
    expect(card.headers.vary).toMatch(/A2A-Version.*Origin/)
    expect((await preflight(url, "https://other.example")).headers).not.toHaveProperty(
      "access-control-allow-origin"
    )
  })
})
