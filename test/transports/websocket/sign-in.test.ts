import { describe, expect, it } from "vitest"
import * as Auth from "../../../src/adapters/auth/index.ts"
import { message } from "../../support/rpc.ts"
import { peer, reasonOf, refusal, serve } from "./support.ts"

/** A token works for as long as it is in `tokens`. */
const guarded = async (timing) => {
  const tokens = new Map([
    ["Bearer ann-1", "ann"],
    ["Bearer ann-2", "ann"],
    ["Bearer bob", "bob"]
  ])
  const auth = Auth.custom(({ authorization }) => {
    const subject = tokens.get(authorization)
    return subject && { subject, tenants: [""] }
  })
  return { tokens, ...(await serve({ auth, timing })) }
}
const asAnn = { authorization: "Bearer ann-1" }
const signIn = ({ call }, bearer) => call("ws/Authenticate", { credentials: { bearer } })
const sleeping = () => ({ message: message("sleep 600000") })

describe("signing in on a WebSocket", () => {
  it("refuses a handshake with wrong credentials, and says how to sign in", async () => {
    const { url } = await guarded()
    const { status, headers } = await refusal(url, { "a2a-version": "1.0", authorization: "Bearer no" })
    expect([status, headers["www-authenticate"]]).toEqual([401, expect.stringContaining("Bearer")])
  })

  it("serves a connection without credentials only after ws/Authenticate", async () => {
    const page = await peer(`${(await guarded()).url}?authorization=Bearer+bob`)
    expect((await page.call("ListTasks", {}, { serviceParams: asAnn })).error).toMatchObject({
      code: -32000,
      data: [{ reason: "WS_UNAUTHENTICATED", domain: "a2a-protocol.org", metadata: { schemes: "bearer" } }]
    })
    expect(reasonOf(await signIn(page, "no"))).toBe("WS_UNAUTHENTICATED")
    expect((await page.call("ws/Authenticate", { credentials: { other: "x" } })).error.code).toBe(-32602)
    expect((await signIn(page, "ann-1")).result).toEqual({})
    expect((await page.call("ListTasks")).result.tasks).toEqual([])
    expect(reasonOf(await page.call("ListTasks", { tenant: "other" }))).toBe("WS_PERMISSION_DENIED")
  })

  it("takes a large request that follows a sign-in at once", async () => {
    const page = await peer((await guarded()).url)
    const calls = [signIn(page, "ann-1"), page.call("SendMessage", { message: message("x".repeat(100_000)) })]
    const answered = Promise.all(calls).then(([, { result }]) => result.task.status.state)
    expect(await Promise.race([answered, page.closed])).toBe("TASK_STATE_COMPLETED")
  })

  it("never takes the caller from a request's serviceParams", async () => {
    const { url } = await guarded()
    const { id } = (await (await peer(url, asAnn)).call("SendMessage", { message: message("hi") })).result
      .task
    const bob = await peer(url, { authorization: "Bearer bob" })
    expect((await bob.call("GetTask", { id }, { serviceParams: asAnn })).error.code).toBe(-32001)
  })

  it("closes a connection that does not sign in in time, keeps guessing, or sends much first", async () => {
    expect(await (await peer((await guarded({ signIn: 20 })).url)).closed).toBe(4001)
    const { url } = await guarded({ signIn: "1 hour" })
    const [guesser, talker] = [await peer(url), await peer(url)]
    for (const bearer of "abcd") guesser.request("ws/Authenticate", { credentials: { bearer } })
    expect(await guesser.closed).toBe(1008)
    talker.ws.send("x".repeat(100_000), { fin: false })
    expect(await talker.closed).toBe(4001)
  })

  it("fails every call and closes at the first request after the credentials lapse", async () => {
    const { url, tokens } = await guarded({ keepAlive: "1 hour" })
    const { request, first, call, about, closed } = await peer(url, asAnn)
    const stream = request("SendStreamingMessage", sleeping())
    await first(stream)
    tokens.delete(asAnn.authorization)
    expect(reasonOf(await call("ListTasks"))).toBe("WS_CREDENTIALS_EXPIRED")
    expect(await closed).toBe(4001)
    expect(reasonOf(about(stream).at(-1))).toBe("WS_CREDENTIALS_EXPIRED")
  })

  it("ends an open stream whose credentials lapse, though the client sends nothing", async () => {
    const { url, tokens } = await guarded({ keepAlive: 100 })
    const { request, first, closed } = await peer(url, asAnn)
    await first(request("SendStreamingMessage", sleeping()))
    tokens.delete(asAnn.authorization)
    expect(await closed).toBe(4001)
  })

  it("keeps streams open across a refresh, which must be the same caller's", async () => {
    const { url, tokens } = await guarded()
    const ann = await peer(url, asAnn)
    const stream = ann.request("SendStreamingMessage", sleeping())
    const { id } = (await ann.first(stream)).result.task
    expect(reasonOf(await signIn(ann, "bob"))).toBe("WS_PERMISSION_DENIED")
    expect((await ann.call("GetTask", { id })).result.id).toBe(id)
    await signIn(ann, "ann-2")
    tokens.delete(asAnn.authorization)
    await ann.call("CancelTask", { id })
    expect((await ann.streamed(stream)).at(-1).statusUpdate.status.state).toBe("TASK_STATE_CANCELED")
  })

  it.each(["header", "cookie"])("takes an API key that belongs in a %s", async (location) => {
    const auth = Auth.custom(
      (headers) =>
        headers.key === "k" || headers.cookie === "Key=k" ? { subject: "ann", tenants: "all" } : undefined,
      { key: { apiKeySecurityScheme: { location, name: "Key" } } }
    )
    const page = await peer((await serve({ auth })).url)
    await page.call("ws/Authenticate", { credentials: { key: "k" } })
    expect((await page.call("ListTasks")).result.tasks).toEqual([])
  })
})
