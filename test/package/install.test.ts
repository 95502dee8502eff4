/** The package as a user gets it, in empty folders outside the checkout. */
import { execFile } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { root, spawnNode } from "../support/process.ts"

const temporary = mkdtempSync(join(tmpdir(), "a2a-ledger-install-"))
afterAll(() => rmSync(temporary, { recursive: true, force: true }))

// What `npm test` puts in the environment would make the inner npm act on this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name))
)
const exec = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env, timeout: 400_000 })
const tool = (name) => join(root, "node_modules/.bin", name)

let tarball
beforeAll(async () => {
  const { stdout } = await exec(
    root,
    "npm",
    "pack",
    "--ignore-scripts",
    "--silent",
    "--pack-destination",
    temporary
  )
  tarball = join(temporary, stdout.trim().split("\n").at(-1))
})

it("is clean under publint and attw", async () => {
  expect((await exec(root, tool("publint"), "run", tarball, "--strict")).stdout).toContain("All good")
  await exec(root, tool("attw"), tarball, "--profile", "esm-only")
}, 180_000)

describe.each([
  ["the tarball", () => tarball],
  ["a git URL", () => `git+${pathToFileURL(root).href}`]
])("installed from %s", (_, source) => {
  const folder = mkdtempSync(join(temporary, "app-"))
  const bin = join(folder, "node_modules/.bin/a2a-ledger")
  const ledger = (...args) => exec(folder, bin, ...args)
  const started = async (args) => {
    const server = spawnNode(args, { cwd: folder })
    onTestFinished(() => server.stop())
    return (await server.printed(/http:\/\/127\S+/))[0]
  }

  beforeAll(async () => {
    writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }))
    await exec(folder, "npm", "install", "--prefer-offline", source())
  }, 420_000)

  it("type-checks and runs the README's first example", async () => {
    const [, example] = /^```ts\n(.*?)^```$/ms.exec(readFileSync(join(root, "README.md"), "utf8"))
    expect(example.trim().split("\n").length).toBeLessThanOrEqual(10)
    expect(example).toContain("grpcPort: 4101")
    writeFileSync(join(folder, "agent.ts"), example.replace("grpcPort: 4101", "port: 0, grpcPort: 0"))
    const types = ["--types", "node", "--typeRoots", join(root, "node_modules/@types")]
    await exec(
      folder,
      tool("tsc"),
      "agent.ts",
      "--noEmit",
      "--strict",
      "--skipLibCheck",
      "--module",
      "nodenext",
      ...types
    )
    const url = await started(["agent.ts"])
    expect((await ledger("send", url, "hello", "--binding", "grpc")).stdout).toContain("HELLO")
  })

  it("serves and audits with the installed command", async () => {
    const url = await started([bin, "serve", "--demo", "--port", "0", "--store", "sqlite:demo.db"])
    await ledger("send", url, "steps 2 1")
    expect((await ledger("audit", "--store", "sqlite:demo.db")).stdout).toMatch(/\b1 task/)
  })

  it("says in one line which driver to install", async () => {
    await expect(ledger("serve", "--demo", "--store", "postgres://127.0.0.1/none")).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^a2a-ledger: .*npm install @effect\/sql-pg.*\n$/)
    })
  })
})

it("says in one line that Node is too old", async () => {
  const asNode20 =
    'data:text/javascript,Object.defineProperty(process.versions, "node", { value: "20.19.0" })'
  await expect(
    exec(root, process.execPath, "--import", asNode20, "dist/bin.js", "--help")
  ).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^a2a-ledger needs Node 22.*\n$/)
  })
})
