/** URLs, against a server that offers TLS. */
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { storeFromUrl } from "../../../../src/wiring/stores.ts"
import { selfSigned } from "../../../support/certificates.ts"
import { isInstalled, startDatabaseServer } from "../../../support/database-servers.ts"
import { describeStores, freshStore, query } from "../../../support/databases.ts"
import { run } from "../../../support/process.ts"
import { open, refusalOf, serveWithTask, setEnv } from "../support.ts"

describe.skipIf(!isInstalled("mysql"))("a server with TLS", () => {
  const certificates = { name: selfSigned("DNS:localhost"), address: selfSigned("IP:127.0.0.1", "database") }
  let server, files
  const install = (file, { cert, key }) => [
    `--ssl-cert=${file("server.crt", cert)}`,
    `--ssl-key=${file("server.key", key)}`
  ]
  const certify = (kind) => (install(server.file, certificates[kind]), query(server.url, "FLUSH SSL"))
  beforeAll(async () => {
    server = await startDatabaseServer("mysql", {
      configure: ({ file, folder }) => {
        files = {
          ca: file("ca.crt", certificates.name.cert + certificates.address.cert),
          socket: `${folder}/socket`
        }
        return [...install(file, certificates.name), `--socket=${files.socket}`]
      }
    })
    // Whoever gets in as `secure` has TLS.
    await query(server.url, "GRANT ALL ON test.* TO secure@localhost IDENTIFIED BY 'p+ss' REQUIRE SSL")
  })
  afterAll(() => server?.remove())

  const urlOf = (host, parameters, user = "secure:p+ss") =>
    `mysql://${user}@${host}:${new URL(server.url).port}/test?${parameters.replace("{ca}", files.ca)}`
  const json = `ssl=${encodeURIComponent(JSON.stringify({ ca: certificates.name.cert }))}`

  test.each([
    ["name", "127.0.0.1", ""],
    ["name", "localhost", "ssl-mode=REQUIRED&ssl-ca={ca}"],
    ["name", "localhost", "sslaccept=strict&ssl-ca={ca}&connection_limit=3"],
    ["name", "localhost", json],
    ["name", "127.0.0.1", "ssl-mode=VERIFY_CA&ssl-ca={ca}"],
    ["name", "127.0.0.1", 'ssl={"rejectUnauthorized":false}&charset=utf8mb4&timezone=Z'],
    ["address", "127.0.0.1", "sslMode=VERIFY_IDENTITY&ssl-ca={ca}"]
  ])("with a certificate for its %s, %s connects with TLS (%#)", async (certificate, host, parameters) => {
    await certify(certificate)
    const { run, given, next } = await open(urlOf(host, parameters))
    await run(given(next("task", 0)))
  })

  test.each([
    ["name", "127.0.0.1", "ssl-mode=REQUIRED&ssl-ca={ca}", /does not match/],
    ["name", "127.0.0.1", json, /does not match/],
    ["address", "localhost", "ssl=true&ssl-ca={ca}", /does not match/],
    ["name", "localhost", "ssl-mode=REQUIRED", /self.signed.*ssl-ca/],
    ["name", "localhost", "ssl-mode=VERIFY_CA", /self.signed/],
    ["name", "localhost", "ssl-mode=DISABLED", /denied/],
    ["name", "localhost", 'ssl={"verify":true}', /ssl may hold only/],
    ["name", "localhost", "ssl-mode=always", /value of ssl-mode/],
    ["name", "localhost", "autocommit=0", /"autocommit" is not supported/]
  ])("with a certificate for its %s, %s is refused (%#)", async (certificate, host, parameters, cause) => {
    await certify(certificate)
    expect(await refusalOf(storeFromUrl(urlOf(host, parameters)))).toMatch(cause)
  })

  test("the command refuses a trusted certificate for another host, and serves with one for this host", async () => {
    const [url, env] = [urlOf("localhost", "ssl={}"), { NODE_EXTRA_CA_CERTS: files.ca }]
    await certify("address")
    expect(await run(["serve", "--demo", "--port", "0", "--store", url], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("does not match")
    })
    await certify("name")
    await serveWithTask(url, { env })
  })

  test("a socket is named as a parameter or as the host, and a password in the environment", async () => {
    await open(`mysql://root@/test?socket=${files.socket}`)
    await open(`mysql://root@${encodeURIComponent(files.socket)}/test`)
    setEnv({ MYSQL_PWD: "p+ss" })
    await open(urlOf("localhost", "", "secure"))
  })

  test("a server without autocommit is refused at the start", async () => {
    await query(server.url, "SET GLOBAL autocommit = 0")
    onTestFinished(() => query(server.url, "SET GLOBAL autocommit = 1"))
    expect(await run(["serve", "--demo", "--port", "0", "--store", server.url])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("autocommit=0")
    })
  })
})

describeStores(["mysql"], (kind) => {
  test("whatever asks for TLS is never given plain text", async () => {
    const url = await freshStore(kind)
    for (const parameter of ["ssl={}", "ssl-mode=REQUIRED", "sslaccept=strict", "tls=true", "useSSL=true"])
      expect(await refusalOf(storeFromUrl(`${url}?${parameter}`))).toMatch(/secure connection|certificate/)
  })
})
