import * as Effect from "effect/Effect"
import { describe, expect, test } from "vitest"
import { Auth, Forbidden, Unavailable } from "../../../src/index.ts"
import { listen } from "../../support/engine.ts"
import { message, post, result, rpc } from "../../support/rpc.ts"
import { as, auth, keys, mirror, reasonOf, seenBy } from "./support.ts"

const hello = () => ({ message: message("hello") })
const whoIs = async (url, options) => seenBy(await result(url, "SendMessage", hello(), options)).caller
const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } })
const cardAt = async (url) =>
  (await fetch(`${url}.well-known/agent-card.json`, { headers: { "a2a-version": "1.0" } })).json()

describe("API keys", () => {
  test("sign a caller in, under one subject for all its keys", async () => {
    const second = { key: "another one", subject: "alice", attributes: { role: "admin" } }
    const { url } = await listen(mirror, { auth: Auth.apiKeys([...keys, second]) })
    const withSecond = { headers: { "x-api-key": second.key } }
    expect(await whoIs(url, withSecond)).toEqual({ subject: "alice", attributes: { role: "admin" } })
    expect((await result(url, "ListTasks", {}, as("alice"))).totalSize).toBe(1)
  })

  test.each([undefined, "", "key-of-alic", "key-of-alicee", "KEY-OF-ALICE", "constructor"])(
    "refuse %j with a challenge",
    async (key) => {
      const { url } = await listen(mirror, { auth })
      const response = await post(
        url,
        "ListTasks",
        {},
        { headers: key === undefined ? {} : { "x-api-key": key } }
      )
      expect(response.status).toBe(401)
      expect(response.headers.get("www-authenticate")).toBe('ApiKey header="X-API-Key"')
    }
  )

  test.each([
    [[], "Expected a list"],
    [{ SECRET: "alice" }, "Expected a list"],
    [["SECRET"], "entry 1: Expected an object"],
    [[{ key: "SECRET" }], "entry 1: subject"],
    [[{ key: "SECRET", subject: "" }], "entry 1: subject: Expected 1 to 255"],
    [[{ key: "", subject: "a" }], "entry 1: key: Expected printable ASCII"],
    [[{ key: "SECRET ", subject: "a" }], "no space at either end"],
    [[{ key: ["SECRET"], subject: "a" }], "entry 1: key"],
    [[{ key: "SECRET", subject: "a", tenant: "acme" }], "no fields but key, subject, tenants"],
    [[{ key: "SECRET", subject: "a", tenants: "acme" }], "tenants: Expected a list of tenants"],
    [["a", "b"].map((subject) => ({ key: "SECRET", subject })), "entry 2: key: An earlier entry"]
  ])("%j are refused at start, without quoting a key", async (entries, problem) => {
    const error = await Effect.runPromise(Effect.flip(Effect.scoped(Auth.apiKeys(entries))))
    expect(error.message).toContain(problem)
    expect(error.message).not.toContain("SECRET")
  })
})

describe("a custom authenticator", () => {
  const dana = { subject: "dana", tenants: [""] }
  const identify = ({ authorization }) => (authorization === "Bearer good" ? dana : undefined)

  test.each([
    ["a value", identify],
    ["a promise", async (parameters) => identify(parameters)],
    ["an effect", (parameters) => Effect.succeed(identify(parameters))]
  ])("may give %s", async (_, hook) => {
    const { url } = await listen(mirror, { auth: Auth.custom(hook) })
    expect(await whoIs(url, bearer("good"))).toEqual({ subject: "dana" })
    expect(reasonOf(await rpc(url, "ListTasks", {}, bearer("bad")))).toBe("UNAUTHENTICATED")
  })

  test.each([
    ["an empty subject", () => ({ ...dana, subject: "" }), "UNAUTHENTICATED"],
    ["no subject", () => ({ tenants: "all" }), "UNAUTHENTICATED"],
    ["true", () => true, "UNAUTHENTICATED"],
    ["one tenant in place of a list", () => ({ ...dana, tenants: "acme" }), "INTERNAL_ERROR"],
    ["a thrown refusal", () => Promise.reject(new Forbidden({ message: "Suspended" })), "PERMISSION_DENIED"],
    ["an outage", () => Effect.fail(new Unavailable({ message: "No directory" })), "UNAVAILABLE"],
    ["a bug", () => Promise.reject(new Error("private detail")), "INTERNAL_ERROR"]
  ])("lets nobody in on %s", async (_, hook, reason) => {
    const { url } = await listen(mirror, { auth: Auth.custom(hook) })
    const response = await rpc(url, "ListTasks", {})
    expect(reasonOf(response)).toBe(reason)
    expect(response.error.message).not.toContain("private detail")
  })

  test("cannot take the name of another's scheme", async () => {
    const apiKey = { apiKeySecurityScheme: { location: "header", name: "X-Session" } }
    await expect(listen(mirror, { auth: [auth, Auth.custom(identify, { apiKey })] })).rejects.toThrow(
      "both named apiKey"
    )
  })

  test("works beside others, and the card offers each as an alternative", async () => {
    const { url } = await listen(mirror, { auth: [auth, Auth.custom(identify)] })
    expect(await whoIs(url, as("bob"))).toEqual({ subject: "bob" })
    expect(await whoIs(url, { headers: { ...as("nobody").headers, ...bearer("good").headers } })).toEqual({
      subject: "dana"
    })
    expect((await rpc(url, "ListTasks", {}, as("nobody"))).error.message).toBe("The API key is not valid")
    const { securitySchemes, securityRequirements } = await cardAt(url)
    expect(securitySchemes).toEqual({
      apiKey: { apiKeySecurityScheme: { location: "header", name: "X-API-Key" } },
      bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } }
    })
    expect(securityRequirements).toEqual([{ schemes: { apiKey: {} } }, { schemes: { bearer: {} } }])
  })
})

describe("service parameters", () => {
  test("reach the turn only where they are named", async () => {
    const { url } = await listen(mirror, { auth, keepServiceParameters: ["Accept-Language"] })
    const headers = { ...as("bob").headers, "accept-language": "de", cookie: "session=1" }
    const seen = seenBy(await result(url, "SendMessage", hello(), { headers }))
    expect(seen.serviceParameters).toEqual({ "accept-language": "de" })
  })

  test.each(["Authorization", "cookie", "X-API-KEY", "x-session"])(
    "cannot be named if, like %s, they hold a credential",
    async (name) => {
      const session = { apiKeySecurityScheme: { location: "header", name: "X-Session" } }
      const options = { auth: Auth.custom(() => undefined, { session }), keepServiceParameters: [name] }
      await expect(listen(mirror, options)).rejects.toThrow(`names ${name}, which holds a credential`)
    }
  )
})
