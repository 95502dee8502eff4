import { generateKeyPairSync } from "node:crypto"
import * as Stream from "effect/Stream"
import { CompactSign, compactVerify } from "jose"
import { expect, test } from "vitest"
import { issueReceipt, verifyReceipt } from "../../../src/audit.ts"
import { emptyStore, forged, liveStore } from "./support.ts"

const jwk = (key) => key.export({ format: "jwk" })

const signed = async (pair = generateKeyPairSync("ed25519")) => {
  const store = await liveStore("sqlite")
  const [taskId] = await store.sendMany(2)
  const issue = (id) => store.run(issueReceipt(id, jwk(pair.privateKey)))
  const token = await issue(taskId)
  const lines = await store.exported()
  const verify = (given) => {
    const input = { token, lines, keys: [jwk(pair.publicKey)], ...given }
    return store.run(verifyReceipt(input.token, input.keys, Stream.fromIterable(input.lines)))
  }
  return { ...pair, store, taskId, token, lines, issue, verify }
}

test.each([
  ["ed25519", {}],
  ["ec", { namedCurve: "P-256" }]
])("a receipt by an %s key verifies here and with another JOSE library", async (type, options) => {
  const { taskId, token, publicKey, verify } = await signed(generateKeyPairSync(type, options))
  const receipt = await verify({ keys: [jwk(generateKeyPairSync("ed25519").publicKey), jwk(publicKey)] })
  expect(receipt).toMatchObject({ taskId, state: "TASK_STATE_COMPLETED", version: 5 })
  expect(JSON.parse(Buffer.from((await compactVerify(token, publicKey)).payload).toString())).toEqual(receipt)
})

test("shows up a log that was rewritten with all its hashes, as the chain alone cannot", async () => {
  const { taskId, lines, verify } = await signed()
  const forgery = forged(lines, taskId, (body) => body.replaceAll("hello", "howdy"))
  const copy = await emptyStore("memory")
  await copy.imported(forgery)
  expect(await copy.damaged()).toEqual([])
  await expect(verify({ lines: forgery })).rejects.toThrow("is not the one that was signed: its hash is")
  await expect(verify({ lines: lines.map((line) => line.replace("hello", "howdy")) })).rejects.toThrow(
    /^Line \d/
  )
  const twice = [...lines.slice(0, -1), ...forgery.slice(1, -1), '{"type":"end","records":13}']
  await expect(verify({ lines: twice })).rejects.toThrow(/^Line \d+: task/)
})

test("refuses another key, a changed receipt, another kind of JWS and an export without the task", async () => {
  const { store, token, privateKey, verify } = await signed()
  const [header, payload, signature] = token.split(".")
  const claims = Buffer.from(payload, "base64url")
  const changed = Buffer.from(claims.toString().replace("COMPLETED", "FAILED")).toString("base64url")
  await expect(verify({ keys: [jwk(generateKeyPairSync("ed25519").publicKey)] })).rejects.toThrow(
    "not signed by"
  )
  await expect(verify({ token: `${header}.${changed}.${signature}` })).rejects.toThrow("not signed by")
  const untyped = await new CompactSign(claims).setProtectedHeader({ alg: "EdDSA" }).sign(privateKey)
  await expect(verify({ token: untyped })).rejects.toThrow("not a receipt")
  await expect(verify({ keys: ["nonsense"] })).rejects.toThrow("not a public key")
  await expect(verify({ lines: await store.exported({ tenant: "none" }) })).rejects.toThrow(
    "does not hold task"
  )
})

test("signs neither an unfinished task nor a damaged one", async () => {
  const { store, taskId, issue } = await signed()
  await expect(issue(await store.send("ask"))).rejects.toThrow(
    "has not ended: it is TASK_STATE_INPUT_REQUIRED"
  )
  await store.sql("UPDATE a2a_commits SET body = REPLACE(body, 'hello', 'howdy')")
  await expect(issue(taskId)).rejects.toThrow("fails its audit")
})
