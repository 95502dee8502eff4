/** Throwaway PostgreSQL and MariaDB servers on loopback ports. The default export is vitest's global setup. */
import { execFile, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, globSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"
import { promisify } from "node:util"

const folders = [
  ...(process.env.PATH ?? "").split(delimiter),
  ...globSync("/usr/lib/postgresql/*/bin").sort().reverse(),
  "/usr/sbin"
]
export const find = (program) =>
  folders.map((folder) => join(folder, program)).find((path) => existsSync(path))

const servers = {
  postgres: {
    variable: "LEDGER_TEST_POSTGRES_URL",
    package: "postgresql",
    programs: ["initdb", "postgres"],
    initialise: (data) => ["-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
    serve: (data, port) => ["-D", data, "-p", port, "-h", "127.0.0.1", "-k", "", "-N", "300"],
    withoutSync: ["-F"],
    ready: /ready to accept connections/,
    crash: "SIGQUIT",
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`
  },
  mysql: {
    variable: "LEDGER_TEST_MYSQL_URL",
    package: "mariadb-server",
    programs: ["mariadb-install-db", "mariadbd"],
    initialise: (data) => [
      ...mariadb(data),
      ...servers.mysql.withoutSync,
      "--auth-root-authentication-method=normal"
    ],
    serve: (data, port) => [
      ...mariadb(data),
      `--port=${port}`,
      "--bind-address=127.0.0.1",
      `--socket=${join(data, "socket")}`,
      "--max-connections=300"
    ],
    withoutSync: ["--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync"],
    ready: /ready for connections/,
    crash: "SIGKILL",
    url: (port) => `mysql://root@127.0.0.1:${port}/test`
  }
}

const mariadb = (data) => ["--no-defaults", `--datadir=${data}`, `--tmpdir=${join(data, "..")}`]

export const serverKinds = Object.keys(servers)

export const isInstalled = (kind) => servers[kind].programs.every(find)

export const isAvailable = (kind) => Boolean(process.env[servers[kind].variable]) || isInstalled(kind)

export const freePort = async () => {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address()
  await once(probe.close(), "close")
  return port
}

// Neither server will run as root.
const idOfNobody = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }))
const account = process.getuid?.() === 0 ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : undefined

/**
 * `crash` ends the server with no warning to its clients; `start` brings it back on the same port and data.
 * Unless it is `durable` it does not sync, which only a crash of the whole machine would show.
 * `configure` gives further flags. Its `file` writes one that the server can read, and gives the path.
 */
export const startDatabaseServer = async (kind, { durable = false, configure = () => [] } = {}) => {
  const server = servers[kind]
  const [initialiser, program] = server.programs.map(find)
  const folder = mkdtempSync(join(tmpdir(), `a2a-ledger-${kind}-`))
  if (account) chownSync(folder, account.uid, account.gid)
  const data = join(folder, "data")
  const options = { ...account, cwd: folder, env: { ...process.env, LC_ALL: "C" } }
  await promisify(execFile)(initialiser, server.initialise(data), options)
  const port = String(await freePort())
  const file = (name, text) => {
    const path = join(folder, name)
    writeFileSync(path, text, { mode: 0o600 })
    if (account) chownSync(path, account.uid, account.gid)
    return path
  }
  const configured = configure({ file, folder })

  let child
  let exited
  const start = () =>
    new Promise((resolve, reject) => {
      let log = ""
      const flags = [...server.serve(data, port), ...(durable ? [] : server.withoutSync), ...configured]
      child = spawn(program, flags, { ...options, stdio: ["ignore", "ignore", "pipe"] })
      child.stderr.on("data", (text) => {
        log = log.slice(-4_000) + text
        if (server.ready.test(log)) resolve()
      })
      exited = once(child, "close").then(() => reject(new Error(`${program} ended:\n${log}`)))
    })
  const crash = () => {
    child.kill(server.crash)
    return exited
  }
  // For a run that is interrupted before its teardown.
  const abandon = () => void crash()
  process.once("exit", abandon)
  const remove = async () => {
    process.off("exit", abandon)
    await crash()
    rmSync(folder, { recursive: true, force: true })
  }
  await start()
  return { url: server.url(port), folder, file, start, crash, remove }
}

export default async function setup(project) {
  const missing = serverKinds.filter((kind) => !isAvailable(kind))
  const advice = missing.map(
    (kind) =>
      `No ${kind} server for the tests: \`apt-get install ${servers[kind].package}\`, or set ${servers[kind].variable}.`
  )
  if (process.env.CI && missing.length > 0) throw new Error(advice.join("\n"))
  for (const line of advice) console.warn(`${line} Its tests are skipped.`)

  const shared = await Promise.all(
    serverKinds.filter(isAvailable).map(async (kind) => {
      const url = process.env[servers[kind].variable]
      return url ? { kind, url } : { kind, ...(await startDatabaseServer(kind)) }
    })
  )
  project.provide(
    "databaseServers",
    Object.fromEntries(shared.map(({ kind, url, remove }) => [kind, { url, isThrowaway: Boolean(remove) }]))
  )
  return async () => {
    for (const { remove } of shared) await remove?.()
  }
}
