/** The real command, with its credentials in files. */
import { generateKeyPairSync, randomUUID } from "node:crypto"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as jose from "jose"
import { expect, test } from "vitest"
import { securityOptions } from "../../../src/cli/serve/security.ts"
import { fetchCard } from "../../../src/client.ts"
import { run, scratch, serve } from "../../support/process.ts"
import { message } from "../../support/rpc.ts"
import { dial, outcomeOf, wires } from "./wires.ts"

const fileWith = (content) => {
  const path = join(scratch(), "file")
  writeFileSync(path, content)
  return path
}

test("no credential that a caller signs in with reaches the database or the logs", async () => {
  const [key, wrongKey, cookie] = [randomUUID(), randomUUID(), randomUUID()]
  const { privateKey, publicKey } = generateKeyPairSync("ed25519")
  const claims = { iss: "https://issuer.test", aud: "agent", sub: "dana", exp: Date.now() / 1000 + 3600 }
  const token = await new jose.SignJWT(claims).setProtectedHeader({ alg: "EdDSA" }).sign(privateKey)
  const folder = scratch()
  const flags = {
    store: `sqlite:${join(folder, "ledger.db")}`,
    "grpc-port": "0",
    "log-level": "debug",
    // As a Windows editor saves it.
    "api-keys": fileWith(`\ufeff[\r\n  { "key": "${key}", "subject": "alice" }\r\n]\r\n\r\n`),
    "jwt-jwks": fileWith(JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] })),
    "jwt-issuer": claims.iss,
    "jwt-audience": claims.aud,
    "card-keys": fileWith(privateKey.export({ format: "pem", type: "pkcs8" })),
    limits: "idLength=40, partsPerMessage=5"
  }
  const server = await serve([
    "--demo",
    ...Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value])
  ])
  expect((await fetchCard(server.url, { trustedKeys: `${server.url}.well-known/jwks.json` })).name).toBe(
    "Demo"
  )

  const attempts = [
    [{ "x-api-key": key }, "ok"],
    [{ authorization: `Bearer ${token}` }, "ok"],
    [{ "x-api-key": wrongKey }, "Unauthenticated"]
  ]
  for (const wire of wires) {
    for (const [credential, outcome] of attempts) {
      const call = await dial(server.url, wire, { headers: { ...credential, cookie: `session=${cookie}` } })
      for (const text of ["findable", "ask", "throw"]) {
        expect(outcomeOf(await call("SendMessage", { message: message(text) }))).toBe(outcome)
      }
    }
  }
  const call = await dial(server.url, wires[0], { headers: { "x-api-key": key } })
  expect((await call("GetTask", { id: "i".repeat(41) })).error.message).toContain("at most 40")

  await server.stop()
  const files = readdirSync(folder).map((name) => readFileSync(join(folder, name), "latin1"))
  const written = [...files, server.output.stdout, server.output.stderr].join()
  for (const there of ["findable", "alice", "#dana", "Thrown as asked"])
    expect(written.includes(there), there).toBe(true)
  for (const secret of [key, wrongKey, cookie, ...token.split(".").slice(1)])
    expect(written.includes(secret)).toBe(false)
})

test("a keys file with a fault stops the command with one line that quotes no key", async () => {
  const path = fileWith('[{ "key": "SECRET", "subject": "a" }, { "key": "SECRET-2" }]')
  const { code, stderr } = await run([
    "serve",
    "--demo",
    "--store",
    "memory",
    "--port",
    "0",
    "--api-keys",
    path
  ])
  expect(code).toBe(1)
  expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(`${path}: entry 2: subject`)])
})

test.each([
  ["is not JSON", () => ({ apiKeys: fileWith('[{ "key": SECRET }]') })],
  ["is not JSON (line 2 column 18)", () => ({ apiKeys: fileWith('[\n{"key": "SECRET",}]') })],
  ["Cannot read", () => ({ apiKeys: join(scratch(), "missing.json") })],
  ["holds no key", () => ({ cardKeys: [fileWith('{ "keys": [] }')] })],
  ["need all of", () => ({ jwtIssuer: "https://issuer.test" })]
])("flags are refused: %s", async (problem, input) => {
  const { message } = await Effect.runPromise(Effect.flip(securityOptions(input())))
  expect(message).toContain(problem)
  expect(message).not.toContain("SECRET")
})
