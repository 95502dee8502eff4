import { expect, it } from "vitest"
import * as Auth from "../../../src/adapters/auth/index.ts"
import { needsPerson, textOf } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { cardFor, clientOf, collect, failureOf, mock, mocked, task } from "./support.ts"

const apiKey = (location, name) => ({ apiKeySecurityScheme: { location, name } })
const securitySchemes = {
  header: apiKey("header", "X-Key"),
  query: apiKey("query", "key"),
  cookie: apiKey("cookie", "session"),
  basic: { httpAuthSecurityScheme: { scheme: "Basic" } },
  oidc: { openIdConnectSecurityScheme: { openIdConnectUrl: "https://issuer.invalid" } }
}
const requiring = (...alternatives) => ({
  securitySchemes,
  securityRequirements: alternatives.map((names) => ({
    schemes: Object.fromEntries(names.map((name) => [name, { list: ["read"] }]))
  }))
})
const answer = (_, { result }) => result(task("COMPLETED"))

it.each([
  ["header", { headers: { "x-key": "abc" } }, "abc"],
  ["query", { url: "/?key=a%26b" }, "a&b"],
  ["cookie", { headers: { cookie: "session=abc" } }, "abc"],
  ["basic", { headers: { authorization: "Basic YWRhOnB3" } }, "ada:pw"],
  ["oidc", { headers: { authorization: "Bearer abc" } }, "abc"]
])("shows a %s secret as its scheme says", async (name, expected, secret) => {
  const { client, requests } = await mocked(answer, {
    card: requiring([name]),
    credentials: { [name]: secret }
  })
  await client.get({ id: "t" })
  expect(requests).toMatchObject([expected])
})

it("takes the first requirement that it can meet in full, and shows nothing else", async () => {
  const card = requiring([], ["header", "oidc"], ["cookie"])
  const { client, requests } = await mocked(answer, { card, credentials: { header: "a", cookie: "b" } })
  await client.get({ id: "t" })
  expect([requests[0].headers["x-key"], requests[0].headers.cookie]).toEqual([undefined, "session=b"])
})

it("refreshes once for calls that are refused together, and once only", async () => {
  const asked = []
  let valid = "Bearer token-2"
  const { client } = await mocked(
    ({ headers, body }, { json, result, stream }) => {
      if (headers.authorization !== valid) json({}, 401)
      else if (body.method === "GetTask") result(task("COMPLETED"))
      else stream({ task: task("COMPLETED") })
    },
    {
      card: requiring(["oidc"]),
      credentials: async ({ refresh, scopes }) => `token-${asked.push({ refresh, scopes })}`
    }
  )
  await Promise.all([client.get({ id: "t" }), client.get({ id: "t" }), collect(client.stream("go"))])
  expect(asked).toEqual([false, true].map((refresh) => ({ refresh, scopes: ["read"] })))
  valid = "none"
  const error = await failureOf(client.get({ id: "t" }))
  expect([error._tag, needsPerson(error), asked.length]).toEqual(["Unauthenticated", true, 3])
})

it.each(["jsonrpc", "rest", "grpc", "websocket"])("signs in to this server over %s", async (binding) => {
  const key = "a-key-that-is-long-enough"
  const { url } = await listen(demo, { auth: Auth.apiKeys([{ key, subject: "ada" }]) }, { grpcPort: 0 })
  const client = await clientOf(url, { binding, credentials: ({ refresh }) => (refresh ? key : "stale") })
  expect(textOf(await client.send("hello"))).toBe("hello")
})

it("sends no secret to the origin that a card names, unless that is trusted", async () => {
  const elsewhere = await mock(answer)
  const { url } = await mock((_, { json }) => json(cardFor(elsewhere.url, requiring(["oidc"]))))
  for (const secrets of [{ credentials: { oidc: "abc" } }, { headers: { authorization: "Bearer abc" } }]) {
    expect((await failureOf(clientOf(url, secrets))).reason).toBe("foreign-origin")
    await (await clientOf(url, { ...secrets, trustedOrigins: [elsewhere.url] })).get({ id: "t" })
  }
  await (await clientOf(url)).get({ id: "t" })
  expect(elsewhere.requests.map(({ headers }) => headers.authorization)).toEqual([
    "Bearer abc",
    "Bearer abc",
    undefined
  ])
})

it("follows a call's redirect within its origin only", async () => {
  const elsewhere = await mock(answer)
  const { client } = await mocked((request, reply) => {
    const location = request.body.params.id === "far" ? elsewhere.url : "/rpc/"
    if (request.url === "/rpc/") answer(request, reply)
    else reply.raw.writeHead(307, { location }).end()
  })
  expect((await client.get({ id: "near" })).id).toBe("t")
  expect((await failureOf(client.get({ id: "far" }))).message).toContain(`a redirect to ${elsewhere.url}`)
  expect(elsewhere.requests).toEqual([])
})
