import { generateKeyPairSync } from "node:crypto"
import { expect, it } from "vitest"
import * as Auth from "../../../src/adapters/auth/index.ts"
import { fetchCard } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { cardFor, clientOf, failureOf, mock, task } from "./support.ts"

const wellKnown = "/.well-known/agent-card.json"
const named = (name) => cardFor("http://127.0.0.1:1", { name })
const options = () => ({ cardCache: new Map(), retry: { delay: 1 } })

const site = (cards) => mock(({ url }, { json }) => (cards[url] ? json(cards[url]) : json({}, 404)))

it.each([
  ["under the path", "/team/bot/", { [`/team/bot${wellKnown}`]: named("it"), [wellKnown]: named("other") }],
  ["under the path, without its slash", "/team/bot", { [`/team/bot${wellKnown}`]: named("it") }],
  ["at the origin", "/team/bot/", { [wellKnown]: named("it") }],
  ["at a full URL", "/cards/bot.json?v=2", { "/cards/bot.json?v=2": named("it") }],
  ["at a full URL of any name", "/cards/bot", { "/cards/bot": named("it"), [wellKnown]: named("other") }]
])("finds a card %s", async (_, path, cards) => {
  const { url } = await site(cards)
  expect((await fetchCard(url + path, options())).name).toBe("it")
})

it("does not settle for the origin's card while the path's is refused", async () => {
  const { url } = await mock(({ url }, { json }) =>
    url === wellKnown ? json(named("other")) : json({}, 401)
  )
  expect((await failureOf(fetchCard(`${url}/bot`, options())))._tag).toBe("Unauthenticated")
})

it.each([
  ["missing", (_, { json }) => json({}, 404), "not-found", "answered HTTP 404"],
  ["an HTML page", (_, { raw }) => raw.end("<html></html>"), "not-found", "an HTML page"],
  ["broken JSON", (_, { raw }) => raw.end('{"name":'), "malformed", "is not valid JSON"],
  ["of the wrong shape", (_, { json }) => json({ name: {}, skills: [] }), "malformed", "name: "]
])("names a card that is %s", async (_, handle, reason, cause) => {
  const { url } = await mock(handle)
  const error = await failureOf(fetchCard(url, options()))
  expect([error._tag, error.reason, error.message]).toEqual([
    "CardError",
    reason,
    expect.stringContaining(cause)
  ])
})

it("refuses what is no HTTP URL", async () => {
  expect((await failureOf(fetchCard("localhost:4100"))).reason).toBe("bad-url")
})

it("keeps a card for its max-age, revalidates it after, and keeps callers' cards apart", async () => {
  let maxAge = 0
  const { url, requests } = await mock(({ headers }, { json, raw }) => {
    const caching = { etag: '"1"', "cache-control": `max-age=${maxAge}` }
    if (headers["if-none-match"] === '"1"') raw.writeHead(304, caching).end()
    else json(named(headers["x-api-key"] ?? "public"), 200, caching)
  })
  const shared = options()
  await fetchCard(url, shared)
  maxAge = 600
  expect((await fetchCard(url, shared)).name).toBe("public")
  expect((await fetchCard(url, shared)).name).toBe("public")
  expect(requests.map(({ headers }) => headers["if-none-match"])).toEqual([undefined, '"1"'])
  expect((await fetchCard(url, { ...shared, headers: { "X-API-Key": "mine" } })).name).toBe("mine")
})

it("follows a card to another origin without the headers", async () => {
  const elsewhere = await site({ "/card": named("moved") })
  const { url } = await mock((_, { raw }) => raw.writeHead(302, { location: `${elsewhere.url}/card` }).end())
  expect((await fetchCard(url, { ...options(), headers: { "x-api-key": "secret" } })).name).toBe("moved")
  expect(elsewhere.requests[0].headers).not.toHaveProperty("x-api-key")
})

it("takes a card, and its extended form, only if a trusted key has signed it", async () => {
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" })
  const { url } = await listen(
    { ...demo, extendedCard: (card) => ({ ...card, name: "Extended" }) },
    { cardSigning: { keys: [key] }, auth: Auth.custom(() => ({ subject: "ada", tenants: "all" })) }
  )
  const trustedKeys = `${url}.well-known/jwks.json`
  const client = await clientOf(url, { trustedKeys })
  const altered = { ...client.card, name: "Impostor" }
  expect((await client.extendedCard()).name).toBe("Extended")
  expect((await failureOf(clientOf(altered, { trustedKeys })))._tag).toBe("CardNotVerified")
  const deceived = await clientOf(url, {
    trustedKeys,
    interceptors: [{ before: () => ({ answer: altered }) }]
  })
  expect((await failureOf(deceived.extendedCard()))._tag).toBe("CardNotVerified")
})

it("reads null lists and bare scopes", async () => {
  const card = await fetchCard({
    ...named("it"),
    skills: null,
    securityRequirements: [{ schemes: { a: ["x"] } }]
  })
  expect([card.skills, card.securityRequirements]).toEqual([[], [{ schemes: { a: { list: ["x"] } } }]])
})

it("prefers 1.0, skips what it cannot speak, ignores patch digits and sends the interface's tenant", async () => {
  const { url, requests } = await mock((_, { result }) => result(task("WORKING")))
  const card = cardFor(url, {
    url: `${url}/legacy`,
    supportedInterfaces: [
      { url: `${url}/old`, protocolBinding: "JSONRPC", protocolVersion: "0.3.0" },
      { url: `${url}/pigeon`, protocolBinding: "PIGEON", protocolVersion: "1.0" },
      { url: `${url}/new`, protocolBinding: "JSONRPC", protocolVersion: "1.0.1", tenant: "acme" }
    ]
  })
  await (await clientOf(card)).get({ id: "t" })
  expect(requests).toMatchObject([
    { url: "/new", headers: { "a2a-version": "1.0" }, body: { params: { tenant: "acme" } } }
  ])
  expect((await clientOf(card, { version: "0.3" })).interface.url).toBe(`${url}/old`)
  expect((await failureOf(clientOf(card, { binding: "rest" }))).message).toContain(
    "It offers: JSONRPC 0.3.0, PIGEON 1.0"
  )
})
