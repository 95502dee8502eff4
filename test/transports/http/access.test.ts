import { once } from "node:events"
import { describe, expect, test } from "vitest"
import { WebSocket } from "ws"
import demo from "../../../src/cli/serve/demo.ts"
import { Auth } from "../../../src/index.ts"
import { handlers } from "../../../src/node.ts"
import { engineLayer, listen, startEngine } from "../../support/engine.ts"
import { call, envelope, hosts, http, reasonOf, sendBody, serveListener, unfinished } from "./support.ts"

const key = "a-key-that-is-long-enough-to-be-one"
const auth = Auth.apiKeys([{ key, subject: "me" }])

/** 101, or the status of the refusal. */
const upgradeStatus = async (url, headers = {}) => {
  const socket = new WebSocket(url, "a2a.v1", { headers: { "a2a-version": "1.0", ...headers } })
  const opened = once(socket, "open").then(() => (socket.terminate(), 101))
  return Promise.race([opened, once(socket, "unexpected-response").then(([, { statusCode }]) => statusCode)])
}

/** How many tasks a caller is shown once it has started one. */
const listed = async (url, headers = {}) => {
  expect((await call(url, { body: sendBody("hi"), headers })).body).toHaveProperty("result")
  return (await call(`${url}tasks`, { headers })).body.totalSize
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
      [{ origin: "http://localhost:5173" }, true],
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
  })

  test("anonymous callers can list, unless a proxy may have let them in", async () => {
    const { url } = await listen(demo)
    expect(await listed(url)).toBe(1)
    expect(await listed(url, { "x-forwarded-for": "192.0.2.1" })).toBe(0)
    const published = await listen(demo, {}, { publicUrl: "https://agents.example", allowAnonymous: true })
    expect(await listed(published.url)).toBe(0)
  })
})

describe("on another address", () => {
  const everywhere = async (engineOptions, options) =>
    (await listen(demo, engineOptions, { host: "0.0.0.0", ...options })).url.replace("0.0.0.0", "127.0.0.1")

  test("a server with no authenticator does not start", async () => {
    await expect(everywhere()).rejects.toThrow("--allow-anonymous")
  })

  test("anonymous callers who are let in cannot list, and foreign pages get no WebSocket", async () => {
    const url = await everywhere({}, { allowAnonymous: true })
    const host = "agents.example"
    expect(await listed(url, { host })).toBe(0)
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
    expect(await listed(await hosts[name](engineLayer(demo), { allowAnonymous: true }), headers)).toBe(0)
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

  test("a fetch handler cannot see its peer, so its anonymous callers cannot list", async () => {
    expect(await listed(await hosts.Hono(engineLayer(demo)))).toBe(0)
    expect(await listed(await hosts.Express(engineLayer(demo)))).toBe(1)
  })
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
