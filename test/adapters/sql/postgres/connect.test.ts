/** URLs and `PG*` variables, against a server that offers TLS with a certificate for `localhost` alone. */
import { chmodSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest"
import { storeFromUrl } from "../../../../src/wiring/stores.ts"
import { selfSigned } from "../../../support/certificates.ts"
import { isInstalled, startDatabaseServer } from "../../../support/database-servers.ts"
import { describeStores, freshStore, query } from "../../../support/databases.ts"
import { run, scratch } from "../../../support/process.ts"
import { eventually, open, refusalOf, serveWithTask, setEnv } from "../support.ts"

const admission = `
  local all all trust
  host all postgres all trust
  hostnossl all plain all trust
  hostssl all carded all cert
  host all app,"me@host" all scram-sha-256`

describe.skipIf(!isInstalled("postgres"))("a server with TLS", () => {
  const [own, client] = [selfSigned("DNS:localhost"), selfSigned("DNS:client", "carded")]
  let server, port, files
  beforeAll(async () => {
    server = await startDatabaseServer("postgres", {
      configure: ({ file, folder }) => {
        files = {
          ca: file("server.crt", own.cert),
          otherCa: file("other.crt", selfSigned().cert),
          cert: file("client.crt", client.cert),
          key: file("client.key", client.key),
          sockets: folder
        }
        return [
          "--ssl=on",
          `--ssl-cert-file=${files.ca}`,
          `--ssl-key-file=${file("server.key", own.key)}`,
          `--ssl-ca-file=${files.cert}`,
          `--hba-file=${file("hba.conf", admission)}`,
          `--unix-socket-directories=${folder}`
        ]
      }
    })
    port = new URL(server.url).port
    for (const role of ["app", "plain", "carded", '"me@host"'])
      await query(server.url, `CREATE ROLE ${role} LOGIN SUPERUSER PASSWORD 'p+ss:w/rd'`)
    await query(server.url, "CREATE DATABASE agents")
  })
  afterAll(() => server?.remove())

  const filled = (text) => text.replaceAll(/\{(\w+)\}/g, (_, name) => ({ ...files, port })[name])
  const urlOf = (rest) => `postgres://${filled(rest.replace(/^(?=localhost|127)/, "app:p%2Bss%3Aw%2Frd@"))}`
  const withEnv = (env = {}) =>
    setEnv({
      HOME: scratch(),
      ...Object.fromEntries(Object.entries(env).map(([key, text]) => [key, filled(text)]))
    })

  /** How the server sees the store's connections. */
  const sessions = async () =>
    query(
      server.url,
      `SELECT DISTINCT usename AS user, CASE WHEN client_addr IS NULL THEN 'socket' WHEN ssl THEN 'TLS' ELSE 'plain' END AS by
      FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE datname = 'agents' AND application_name = 'a2a-ledger'`
    )

  const named = "localhost:{port}/agents"
  const misnamed = "127.0.0.1:{port}/agents"
  const trusted = { PGSSLROOTCERT: "{ca}" }

  test.each([
    [named, "TLS"],
    [`${misnamed}?sslmode=prefer`, "TLS"],
    [`${named}?sslmode=disable`, "plain", { PGSSLMODE: "require" }],
    [`${named}?ssl=false`, "plain"],
    [`${named}?ssl=true`, "TLS", { ...trusted, PGSSLMODE: "disable" }],
    [`${named}?sslmode=verify-full&sslrootcert={ca}`, "TLS"],
    [`${misnamed}?sslmode=verify-ca&sslrootcert={ca}`, "TLS"],
    [`${misnamed}?sslmode=no-verify`, "TLS"],
    [`${misnamed}?sslmode=require&uselibpqcompat=true`, "TLS"],
    [`${named}?sslmode=require&channel_binding=require&options=-c%20jit%3Doff`, "TLS", trusted],
    [`${named}?sslmode=require&supa=base-pooler.x&pgbouncer=true&connect_timeout=15`, "TLS", trusted],
    [`${named}?connection_limit=3&pool_timeout=10&target_session_attrs=read-write`, "TLS"],
    [`${named}?options=-c+jit%3Doff+-c+work_mem%3D1MB`, "TLS"],
    [`app@${named}`, "TLS", { PGPASSWORD: "p+ss:w/rd" }],
    [`${named}?user=me@host&password=p+ss:w/rd`, "TLS", {}, "me@host"],
    [
      "",
      "TLS",
      { PGHOST: "localhost", PGPORT: "{port}", PGUSER: "app", PGPASSWORD: "p+ss:w/rd", PGDATABASE: "agents" }
    ],
    [`plain@${named}`, "plain", {}, "plain"],
    [`carded@${named}?sslrootcert={ca}&sslcert={cert}&sslkey={key}`, "TLS", {}, "carded"],
    ["app@/agents?host={sockets}&port={port}", "socket"],
    ["app:unused@:{port}/agents?host={sockets}&sslmode=require", "socket"]
  ])("%s connects by %s", async (rest, by, env, user = "app") => {
    withEnv(env)
    await open(urlOf(rest))
    // The driver that looks behind the store's back reads the same variables.
    vi.unstubAllEnvs()
    await eventually(async () => expect(await sessions()).toEqual([{ user, by }]))
  })

  test.each([
    [`${named}?sslmode=require`, /self.signed.*sslrootcert/],
    [`${named}?sslmode=verify-ca`, /self.signed/],
    [`${named}?sslmode=verify-full&sslrootcert=system`, /self.signed/],
    [`${misnamed}?sslmode=verify-ca&sslrootcert={otherCa}`, /self.signed/],
    [`${misnamed}?ssl=true`, /does not match/, trusted],
    [`${misnamed}?sslMode=require`, /does not match/, trusted],
    [`${misnamed}?sslrootcert={ca}`, /does not match/],
    [`${misnamed}?sslmode=prefer&channel_binding=require`, /does not match/, trusted],
    [misnamed, /does not match/, { ...trusted, PGSSLMODE: "require" }],
    [`plain@${named}?sslmode=require`, /pg_hba/, trusted],
    [`${named}?sslmode=disable&channel_binding=require`, /channel_binding/],
    [`${named}?sslrootcert={sockets}/none`, /sslrootcert cannot be read/],
    [`${named}?sslmode=required`, /value of sslmode/],
    [`${named}?sslmod=require`, /"sslmod" is not supported/],
    [`${named}?gssencmode=require`, /gssencmode/],
    [`${named}?host=localhost,127.0.0.1`, /value of host/],
    [named, /PGSERVICE/, { PGSERVICE: "agents" }],
    [`${named}?target_session_attrs=read-write&options=-c%20default_transaction_read_only%3Don`, /read-only/]
  ])("%s is refused with %s", async (rest, cause, env) => {
    withEnv(env)
    expect(await refusalOf(storeFromUrl(urlOf(rest)))).toMatch(cause)
  })

  test("the password and the authority come from the user's home, unless others can read the password", async () => {
    const home = scratch()
    setEnv({ HOME: home })
    mkdirSync(join(home, ".postgresql"))
    writeFileSync(join(home, ".postgresql/root.crt"), own.cert)
    writeFileSync(join(home, ".pgpass"), `# mine\n*:*:other:app:wrong\nlocalhost:${port}:*:app:p+ss\\:w/rd\n`)
    const url = urlOf(`app@${named}?sslmode=verify-full`)
    chmodSync(join(home, ".pgpass"), 0o644)
    expect(await refusalOf(storeFromUrl(url))).toMatch(/password/)
    chmodSync(join(home, ".pgpass"), 0o600)
    await open(url)
  })

  test("the command serves over TLS when only its environment asks for it", async () => {
    await serveWithTask(urlOf(named), { env: { PGSSLMODE: "require", NODE_EXTRA_CA_CERTS: files.ca } })
    await eventually(async () => expect(await sessions()).toEqual([{ user: "app", by: "TLS" }]))
  })
})

describeStores(["postgres"], (kind) => {
  test("whatever asks for TLS is never given plain text", async () => {
    const url = await freshStore(kind)
    const refused = /does not support TLS|certificate/
    for (const parameter of [
      "ssl=true",
      "ssl=1",
      "sslMode=require",
      "requiressl=1",
      "sslmode=require&ssl=false",
      "channel_binding=require"
    ])
      expect(await refusalOf(storeFromUrl(`${url}?${parameter}`))).toMatch(refused)
    const env = { PGSSLMODE: "require" }
    expect(await run(["serve", "--demo", "--port", "0", "--store", url], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(refused)
    })
  })
})
