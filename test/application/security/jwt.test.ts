import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as TestClock from "effect/testing/TestClock"
import * as jose from "jose"
import { describe, expect, test } from "vitest"
import { Auth } from "../../../src/index.ts"
import { listen } from "../../support/engine.ts"
import { message, result, rpc } from "../../support/rpc.ts"
import { as, auth, mirror, reasonOf, seenBy } from "./support.ts"

const issuerKey = async (kid) => {
  const { privateKey, publicKey } = await jose.generateKeyPair("ES256")
  return { kid, privateKey, jwk: { ...(await jose.exportJWK(publicKey)), kid } }
}
const [first, second] = [await issuerKey("first"), await issuerKey("second")]

const unusable = [{ kty: "RSA", kid: "first" }, { ...first.jwk, x: "*" }, { kty: "PQC" }]

const issuer = "https://issuer.test"
const options = { jwks: { keys: [first.jwk] }, issuer, audience: "agent" }
const now = Math.floor(Date.now() / 1000)
const claims = { iss: issuer, aud: "agent", sub: "alice", exp: now + 3600 }

const token = (changes = {}, { kid, privateKey } = first, alg = "ES256") =>
  new jose.SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg, kid }).sign(privateKey)
const bearer = async (pending) => ({ headers: { authorization: `bearer ${await pending}` } })

describe("a JWT", () => {
  test("signs in a caller who is not the API key's caller of the same name", async () => {
    const { url } = await listen(mirror, { auth: [auth, Auth.jwt(options)] })
    const signedIn = await bearer(token({ scope: "read", email: "alice@example.com" }))
    const sent = await result(url, "SendMessage", { message: message("hello") }, signedIn)
    expect(seenBy(sent).caller).toEqual({ subject: `${issuer}#alice`, attributes: { scope: "read" } })
    expect(reasonOf(await rpc(url, "GetTask", { id: sent.task.id }, as("alice")))).toBe("TASK_NOT_FOUND")
  })

  test.each([
    ['missing required "exp"', () => token({ exp: undefined })],
    ["expired", () => token({ exp: now - 60 })],
    ['"nbf" claim', () => token({ nbf: now + 3000 })],
    ['"iss" claim', () => token({ iss: "https://other.test" })],
    ['"aud" claim', () => token({ aud: "other" })],
    ['"sub" claim', () => token({ sub: undefined })],
    ["iss#sub", () => token({ sub: "" })],
    ["no applicable key", () => token({}, second)],
    ["signature verification failed", () => token({}, { ...second, kid: "first" })],
    ['Unsupported "alg"', () => token({}, { kid: "first", privateKey: Buffer.from(first.jwk.x) }, "HS256")],
    ["not valid", () => new jose.UnsecuredJWT(claims).encode()],
    ["longer than 32768", () => token({ padding: "x".repeat(25_000) })]
  ])("is refused: %s", async (why, made) => {
    const { url } = await listen(mirror, { auth: Auth.jwt(options) })
    const response = await rpc(url, "ListTasks", {}, await bearer(made()))
    expect([reasonOf(response), response.error.message]).toEqual([
      "UNAUTHENTICATED",
      expect.stringContaining(why)
    ])
  })

  test("keeps the claims that grant permissions, beside 200 groups", async () => {
    const { url } = await listen(mirror, { auth: Auth.jwt(options) })
    const groups = Array.from(
      { length: 200 },
      (_, index) => `CN=Team ${index},OU=Groups,OU=Head office,DC=corp,DC=example,DC=com`
    )
    const granted = { scp: "read write", roles: ["Approver"] }
    const sent = await result(
      url,
      "SendMessage",
      { message: message("hello") },
      await bearer(token({ ...granted, groups }))
    )
    expect(seenBy(sent).caller.attributes).toEqual(granted)
  })

  test.each([
    ["Ed25519", "Ed25519"],
    ["Ed25519", "EdDSA"],
    ["EdDSA", "Ed25519"]
  ])("may be signed with %s by a key for %s", async (alg, keyAlg) => {
    const { privateKey, publicKey } = await jose.generateKeyPair("Ed25519")
    const jwks = { keys: [...unusable, { ...(await jose.exportJWK(publicKey)), kid: "ed", alg: keyAlg }] }
    const { url } = await listen(mirror, { auth: Auth.jwt({ ...options, jwks }) })
    expect(
      reasonOf(await rpc(url, "ListTasks", {}, await bearer(token({}, { kid: "ed", privateKey }, alg))))
    ).toBeUndefined()
  })

  test.each([
    [undefined, "acme", [""]],
    ["org", "acme", ["acme"]],
    ["org", ["acme", "globex"], ["acme", "globex"]],
    ["org", "all", ["all"]],
    ["org", undefined, []]
  ])("with tenantsClaim %j and the claim %j grants %j", async (tenantsClaim, org, granted) => {
    const { url } = await listen(mirror, { auth: Auth.jwt({ ...options, tenantsClaim }) })
    const signedIn = await bearer(token({ org }))
    for (const tenant of ["", "acme", "globex", "all"]) {
      const reason = reasonOf(await rpc(url, "ListTasks", { tenant }, signedIn))
      expect(reason).toBe(granted.includes(tenant) ? undefined : "PERMISSION_DENIED")
    }
  })

  test.each([
    [{ issuer: "" }, "an issuer and an audience"],
    [{ audience: undefined }, "an issuer and an audience"],
    [{ jwks: "http://issuer.test/keys" }, "HTTPS"],
    [{ jwks: { keys: [] } }, "public JWKs"],
    [{ jwks: { keys: [{ ...first.jwk, d: "AA" }] } }, "public JWKs"]
  ])("is not set up with %j", async (changes, why) => {
    await expect(listen(mirror, { auth: Auth.jwt({ ...options, ...changes }) })).rejects.toThrow(why)
  })
})

describe("as time passes", () => {
  /** Runs `body` with a function that says what becomes of a token. The issuer is a function, not a host. */
  const onTestClock = async (jwks, issuerAnswers, body) =>
    Effect.gen(function* () {
      yield* TestClock.setTime(now * 1000)
      const { authenticate } = yield* Auth.jwt({ ...options, jwks, clockTolerance: 0 })
      yield* Effect.fnUntraced(body)((given) =>
        Effect.match(authenticate({ authorization: `Bearer ${given}` }), {
          onSuccess: () => "accepted",
          onFailure: (error) => error._tag
        })
      )
    }).pipe(
      Effect.scoped,
      Effect.provideService(FetchHttpClient.Fetch, async () => issuerAnswers()),
      Effect.provide(TestClock.layer()),
      Effect.runPromise
    )

  test("a token that was accepted stops working when it expires", async () => {
    const brief = await token({ exp: now + 10 })
    await onTestClock(options.jwks, undefined, function* (outcome) {
      expect(yield* outcome(brief)).toBe("accepted")
      yield* TestClock.adjust("9 seconds")
      expect(yield* outcome(brief)).toBe("accepted")
      yield* TestClock.adjust("1 second")
      expect(yield* outcome(brief)).toBe("Unauthenticated")
    })
  })

  test("a key set at a URL is followed through an outage and a rotation", async () => {
    const [byFirst, bySecond] = [await token(), await token({}, second)]
    let published
    const answer = () =>
      published
        ? Response.json({ keys: [...unusable, null, { kty: "oct", k: "AA" }, published.jwk] })
        : new Response("", { status: 503 })
    await onTestClock(`${issuer}/keys`, answer, function* (outcome) {
      expect(yield* outcome(byFirst)).toBe("Unavailable")
      published = first
      yield* TestClock.adjust("31 seconds")
      expect([yield* outcome(byFirst), yield* outcome(bySecond)]).toEqual(["accepted", "Unauthenticated"])
      published = undefined
      yield* TestClock.adjust("61 seconds")
      expect([yield* outcome(bySecond), yield* outcome(byFirst)]).toEqual(["Unavailable", "accepted"])
      published = second
      yield* TestClock.adjust("61 seconds")
      expect([yield* outcome(bySecond), yield* outcome(byFirst)]).toEqual(["accepted", "Unauthenticated"])
    })
  })
})
