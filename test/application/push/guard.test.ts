/** Every URL here leads to the test's own mock, and no name is looked up but in a stub. */
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { isPublicAddress } from "../../../src/adapters/webhook/addresses.ts"
import { webhookSender } from "../../../src/index.ts"
import { eventually, givenUp, startPushing, startWebhook } from "./support.ts"

const post = (sender, url) => sender.send({ url: new URL(url), headers: {}, body: "{}" })
const failureOf = async (effect) => (await Effect.runPromise(Effect.flip(effect))).message
const toLoopback = async () => ["127.0.0.1"]

test("addresses are told apart as text, at the edges of their ranges and in IPv6 wrappings", () => {
  const special = `0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.0 172.31.255.255
    192.0.0.1 192.168.0.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1
    ::ffff:a00:1 64:ff9b::7f00:1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fe80::1 fec0::1 ff02::1 nonsense`
  const ordinary =
    "11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 ::ffff:11.0.0.0 64:ff9b::b00:0 2400::"
  expect(special.split(/\s+/).filter(isPublicAddress)).toEqual([])
  expect(ordinary.split(" ").filter((address) => !isPublicAddress(address))).toEqual([])
})

test.each(["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]", "localhost", "hook.test"])(
  "loopback spelled %s is refused at registration and on sending",
  async (host) => {
    const hook = await startWebhook()
    const url = `http://${host}:${hook.port}/`
    const { send } = await startPushing({ push: { allowPrivate: undefined, resolve: toLoopback } })
    await expect(send("hello", { url })).rejects.toMatchObject({
      _tag: "InvalidParams",
      message: expect.stringContaining("not a public address")
    })
    expect(await failureOf(post(webhookSender({ resolve: toLoopback }), url))).toContain(
      "not a public address"
    )
    expect(hook.requests).toEqual([])
  }
)

test("a name that does not resolve is stored, and refused once it leads to loopback", async () => {
  const hook = await startWebhook()
  let lookups = 0
  const resolve = () => (++lookups === 1 ? Promise.reject(new Error("No such name")) : toLoopback())
  const { run, send } = await startPushing({ push: { allowPrivate: false, resolve, retryFor: 0 } })
  await send("hello", { url: `http://hook.test:${hook.port}/` })
  await eventually(async () =>
    expect(await run(givenUp)).toMatchObject([{ lastError: expect.stringContaining("not a public address") }])
  )
  expect(hook.requests).toEqual([])
})

test("an allowed address is connected to under its name, unless the name has a refused one too", async () => {
  const hook = await startWebhook()
  const names = {
    "hook.test": ["127.0.0.1"],
    "mixed.test": ["127.0.0.1", "::ffff:127.0.0.1"],
    "none.test": []
  }
  const sender = webhookSender({
    allowPrivate: (address) => address === "127.0.0.1",
    resolve: async (name) => names[name]
  })
  expect(await failureOf(post(sender, `http://mixed.test:${hook.port}/`))).toContain("not a public address")
  expect(await failureOf(post(sender, `http://none.test:${hook.port}/`))).toBe("The host has no address")
  await Effect.runPromise(post(sender, `http://hook.test:${hook.port}/`))
  expect(hook.requests).toMatchObject([{ headers: { host: `hook.test:${hook.port}` } }])
})

test("a redirect is a failure, and is not followed", async () => {
  const target = await startWebhook()
  const hook = await startWebhook(
    (_, response) => void response.writeHead(307, { location: target.url }).end()
  )
  expect(await failureOf(post(webhookSender({ allowPrivate: true }), hook.url))).toBe(
    "The webhook answered 307, and redirects are not followed"
  )
  expect(target.requests).toEqual([])
})

test("a 2xx whose body never ends is an acknowledgement, and its connection is closed", async () => {
  const closed = Promise.withResolvers()
  const hook = await startWebhook(
    (_, response) => void response.on("close", closed.resolve).writeHead(200).write("…")
  )
  await Effect.runPromise(post(webhookSender({ allowPrivate: true }), hook.url))
  await closed.promise
  expect(hook.requests).toHaveLength(1)
})
