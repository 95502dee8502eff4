import { generateKeyPairSync } from "node:crypto"
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { textOf } from "../../../src/client.ts"
import { clientOf } from "../../application/client/support.ts"
import { interfacesOf } from "../../../src/domain/protocol/interfaces.ts"
import { verifyCard } from "../../../src/application/card/signing/verify.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { Auth } from "../../../src/index.ts"
import { engineLayer, listen } from "../../support/engine.ts"
import { call, envelope, gatewayLayer, hosts, http } from "./support.ts"

const cardPath = ".well-known/agent-card.json"

const urlsOf = (card) => interfacesOf(card).map(({ url }) => url)

const cardSigning = {
  keys: [generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" })]
}
const auth = Auth.custom(() => ({ subject: "me", tenants: "all" }))
const withExtendedCard = { ...demo, extendedCard: (card) => card }

test("the default card lists nothing on another origin, and our client still finds WebSocket", async () => {
  const { url } = await listen(demo, { cardSigning })
  const { body } = await http(url + cardPath)
  const listed = [body, ...body.supportedInterfaces, ...body.additionalInterfaces]
  expect(new Set(listed.map((one) => new URL(one.url).origin))).toEqual(new Set([new URL(url).origin]))
  const client = await clientOf(url, { binding: "websocket", trustedKeys: `${url}.well-known/jwks.json` })
  expect([client.interface.url, textOf(await client.send("hi"))]).toEqual([url.replace("http", "ws"), "hi"])
})

test("the card is hybrid unless 1.0 is asked for, and lists 1.0 first", async () => {
  const { url, grpcAddress } = await listen(demo, {}, { grpcPort: 0, listAllInterfaces: true })
  const { body: pure } = await call(url + cardPath)
  const rest = url.slice(0, -1)
  expect(pure.supportedInterfaces.map((one) => [one.protocolVersion, one.url])).toEqual([
    ["1.0", url],
    ["1.0", rest],
    ["1.0", grpcAddress],
    ["1.0", url.replace("http", "ws")],
    ["0.3", url],
    ["0.3", rest],
    ["0.3", grpcAddress]
  ])
  expect(pure).not.toHaveProperty("url")
  expect((await http(`${url + cardPath}?A2A-Version=1.0`)).body).toEqual(pure)
  for (const path of [cardPath, ".well-known/agent.json"]) {
    expect((await http(url + path)).body).toMatchObject({ ...pure, url, protocolVersion: "0.3.0" })
  }
})

test("without 0.3 the card has none of it", async () => {
  const { url } = await listen(demo, {}, { v03: false })
  expect(JSON.stringify((await http(url + cardPath)).body)).not.toMatch(/"0\.3|preferredTransport/)
})

test("a client that has the card is told so", async () => {
  const { url } = await listen(demo)
  const { etag, vary, "last-modified": modified } = (await http(url + cardPath)).headers
  expect(vary).toContain("A2A-Version")
  const statusWith = async (headers) => (await http(url + cardPath, { headers })).status
  expect(await http(url + cardPath, { headers: { "if-none-match": `"other", W/${etag}` } })).toMatchObject({
    status: 304,
    headers: { etag, vary },
    body: ""
  })
  expect(await statusWith({ "if-modified-since": modified })).toBe(304)
  expect(await statusWith({ "if-modified-since": new Date(0).toUTCString() })).toBe(200)
  expect(await statusWith({ "if-none-match": '"other"', "if-modified-since": modified })).toBe(200)
  expect(await statusWith({ "if-none-match": etag, "a2a-version": "1.0" })).toBe(200)
})

test("a public URL is on the card whatever the request says", async () => {
  const options = { publicUrl: "https://agents.example/team/bot", allowAnonymous: true, grpcPort: 0 }
  const { url } = await listen(demo, {}, { ...options, grpcPublicUrl: "grpc.example:443", v03: false })
  const { body, headers } = await call(url + cardPath, { headers: { "x-forwarded-host": "forged.example" } })
  expect(urlsOf(body)).toEqual([
    "https://agents.example/team/bot",
    "https://agents.example/team/bot",
    "grpc.example:443",
    "wss://agents.example/team/bot"
  ])
  expect(headers["cache-control"]).toBe("public, max-age=300")
})

test("a forged Host gets a card of its own, which no shared cache may keep", async () => {
  const url = await hosts.Express(engineLayer(demo), { allowAnonymous: true })
  const fetchWith = (headers) => http(url + cardPath, { headers })
  expect(await fetchWith({ host: "forged.example/path?x", "x-forwarded-proto": "https" })).toMatchObject({
    headers: { "cache-control": "private, max-age=300" },
    body: { url: "https://forged.example/agents/a/" }
  })
  expect((await fetchWith({ "x-forwarded-host": "forged.example" })).body.url).toBe(url)
})

test("each tenant has a card, and its extended card names the same interfaces", async () => {
  const tenants = { "a/b": { ...withExtendedCard, name: "Other" } }
  const { url } = await listen(demo, { tenants, auth })
  const { body: card } = await http(`${url}a%2Fb/${cardPath}`)
  expect(card.name).toBe("Other")
  expect(interfacesOf(card)).toMatchObject(Array(3).fill({ tenant: "a/b", protocolVersion: "1.0" }))
  expect((await call(`${url}a%2Fb/extendedAgentCard`)).body).toEqual(card)
  expect((await http(`${url}guest/${cardPath}`)).body.name).toBe("Demo")
  for (const tenant of ["x".repeat(256), "%ff"])
    expect((await http(`${url}${tenant}/${cardPath}`)).status).toBe(400)
})

test("a card is rendered once, and only so many are kept", async () => {
  let renderings = 0
  const url = await hosts["its own server"](
    gatewayLayer(demo, {}, ({ card }) => ({ card: (...args) => (renderings++, card(...args)) }))
  )
  const get = async (tenant) => (await fetch(`${url}${tenant}/${cardPath}`)).text()
  // The server has read the security schemes from one.
  renderings = 0
  await get("first")
  await get("first")
  expect(renderings).toBe(1)
  for (let index = 0; index < 256; index++) await get(index)
  await get("first")
  expect(renderings).toBe(258)
})

test("every form of the card verifies against the keys that are served", async () => {
  const { url } = await listen(withExtendedCard, { cardSigning, auth })
  const { body: keys } = await http(`${url}.well-known/jwks.json`)
  const old = { body: envelope("agent/getAuthenticatedExtendedCard"), headers: { "a2a-version": "0.3" } }
  for (const card of [
    (await http(url + cardPath)).body,
    (await call(url + cardPath)).body,
    (await call(`${url}extendedAgentCard`)).body,
    (await call(url, old)).body.result
  ]) {
    await Effect.runPromise(verifyCard(card, keys))
    await expect(Effect.runPromise(verifyCard({ ...card, name: "Forged" }, keys))).rejects.toThrow()
  }
})

test("a card is not signed for whatever Host a caller sends", async () => {
  const engine = engineLayer(demo, { cardSigning, auth })
  await expect(hosts.Express(engine)).rejects.toThrow("A signed card needs a public URL")
})
