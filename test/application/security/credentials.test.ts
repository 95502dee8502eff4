import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as jose from "jose"
import { beforeAll, describe, expect, test } from "vitest"
import { bindingNames } from "../../../src/transports/gateway/operations.ts"
import { scratch, startServer } from "../../support/process.ts"
import { message, pieces, post, result } from "../../support/rpc.ts"
import { upgradeStatus } from "../../transports/http/support.ts"
import { clientOf, collect, failureOf, printed } from "../client/support.ts"
import { dial, outcomeOf, wires } from "./wires.ts"

const { privateKey, publicKey } = await jose.generateKeyPair("ES256")

/** A token that expires `seconds` after the start of the present second. */
const token = (seconds) =>
  new jose.SignJWT({ iss: "issuer", aud: "agent", sub: "ann", exp: Math.floor(Date.now() / 1000) + seconds })
    .setProtectedHeader({ alg: "ES256" })
    .sign(privateKey)

const bearer = (given) => ({ headers: { authorization: `Bearer ${given}` } })
const asAnn = bearer(await token(3600))

let server
beforeAll(async () => {
  const agent = join(import.meta.dirname, "guarded-agent.ts")
  const env = { JWKS: JSON.stringify({ keys: [await jose.exportJWK(publicKey)] }) }
  server = await startServer([agent, "--store", "memory", "--grpc-port", "0"], { env })
  return () => server.stop()
})

const send = async (text, taskId?) =>
  (await result(server.url, "SendMessage", { message: message(text, { taskId }) }, asAnn)).task

/** Runs `body` on every binding and version at once, since each has a token's life to wait for. */
const onEveryWire = (body) =>
  Promise.all(
    wires.map(({ binding, version }, index) => {
      const connect = async (options?) => {
        const client = await clientOf(server.url, { binding, version, ...options })
        expect(client.interface).toMatchObject({
          protocolBinding: bindingNames[binding],
          protocolVersion: version
        })
        return client
      }
      return body(connect, index)
    })
  )

/** A subscription to a task that is waiting for an answer, once its snapshot has come. */
const subscribed = async (client, options?) => {
  const { id } = await send("ask")
  const events = client.subscribe({ id }, options)[Symbol.asyncIterator]()
  expect((await events.next()).value.task.id).toBe(id)
  return { id, events }
}

describe("a stream", () => {
  test("ends when its token expires, though nothing is sent", () =>
    onEveryWire(async (connect) => {
      const { events } = await subscribed(await connect(), {
        serviceParameters: bearer(await token(3)).headers
      })
      expect(await failureOf(events.next())).toMatchObject({
        _tag: "Unauthenticated",
        message: expect.stringContaining("expired")
      })
    }))

  test("ends when its session is revoked", async () => {
    const folder = scratch()
    await onEveryWire(async (connect, index) => {
      const client = await connect()
      const session = join(folder, String(index))
      writeFileSync(session, "")
      const events = client.stream("chunks 600 50", { serviceParameters: { "x-session": session } })
      const read = async () => {
        for await (const _ of events) rmSync(session, { force: true })
      }
      expect((await failureOf(read()))._tag).toBe("Unauthenticated")
    })
  })

  test("is resumed with fresh tokens, exactly, whether its task is working or waiting", () =>
    onEveryWire(async (connect) => {
      const renewing = async () => {
        const { promise: renewed, resolve } = Promise.withResolvers()
        const credentials = ({ name, refresh }) => {
          if (refresh) resolve()
          return name === "jwt" ? token(refresh ? 3600 : 2) : undefined
        }
        return { renewed, client: await connect({ credentials }) }
      }
      const working = async () => {
        const { client, renewed } = await renewing()
        expect(printed(await collect(client.stream("chunks 30 100")))).toBe(pieces("chunk", 30))
        await renewed
      }
      const waiting = async () => {
        const { client, renewed } = await renewing()
        const { id, events } = await subscribed(client)
        const rest = collect({ [Symbol.asyncIterator]: () => events })
        await renewed
        await send("sleep 500", id)
        expect(printed(await rest)).toBe("sleep 500")
      }
      await Promise.all([working(), waiting()])
    }))
})

describe("failed sign-ins", () => {
  const statusOf = async (options) => (await post(server.url, "ListTasks", {}, options)).status
  const guess = () => ({ headers: { "x-session": `/no/such/${crypto.randomUUID()}` } })

  test("are throttled, while others at the guesser's address sign in or learn that they must renew", async () => {
    const [revoked, expired, fresh] = [guess(), bearer(await token(-1)), bearer(await token(60))]
    await statusOf(revoked)
    const guesses = Array.from({ length: 100 }, () => statusOf(guess()))
    const others = await Promise.all([fresh, expired, revoked].map(statusOf))
    expect(others).toEqual([200, 401, 401])
    expect(new Set(await Promise.all(guesses))).toEqual(new Set([401, 429]))
  })

  test("are counted on every binding", async () => {
    const guessing = async (wire) => {
      const calls = await Promise.all(Array.from({ length: 30 }, () => dial(server.url, wire, guess())))
      const outcomes = await Promise.all(calls.map((call) => call("GetTask", { id: "any" })))
      return outcomes.map(outcomeOf)
    }
    const throttled = await Promise.all(wires.filter(({ binding }) => binding !== "websocket").map(guessing))
    for (const outcomes of throttled) expect(outcomes).toContain("RateLimited")
    const handshakes = Array.from({ length: 50 }, () => upgradeStatus(server.url, guess().headers))
    expect(await Promise.all(handshakes)).toContain(429)
  })
})

test("a blocking send whose token expires gets its task as it stands, and nothing later", async () => {
  const request = { message: message("sleep 60000") }
  const { task } = await result(server.url, "SendMessage", request, bearer(await token(2)))
  expect(task.status.state).toBe("TASK_STATE_WORKING")
  expect((await result(server.url, "CancelTask", { id: task.id }, asAnn)).status.state).toBe(
    "TASK_STATE_CANCELED"
  )
})
