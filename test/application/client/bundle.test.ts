import { readFileSync } from "node:fs"
import { join, relative } from "node:path"
import { pathToFileURL } from "node:url"
import { rolldown } from "rolldown"
import { expect, it } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { root, scratch } from "../../support/process.ts"
import { collect, printed } from "./support.ts"

const bundle = async (platform, entry = "src/client.ts") => {
  const build = await rolldown({
    input: join(root, entry),
    platform,
    resolve: {
      conditionNames: [
        ...(entry.startsWith("src") ? ["a2a-ledger-source"] : []),
        platform,
        "import",
        "default"
      ]
    },
    external: [/^node:/, /^@grpc\//, /^@bufbuild\//]
  })
  const dir = scratch()
  const { output } = await build.write({
    dir,
    entryFileNames: "client.mjs",
    chunkFileNames: "[name]-[hash].mjs"
  })
  const loadedBy = (chunk) => [
    ...chunk.moduleIds.map((id) => relative(root, id)),
    ...chunk.imports.flatMap((name) => {
      const imported = output.find(({ fileName }) => fileName === name)
      return imported ? loadedBy(imported) : [name]
    })
  ]
  return {
    entry: pathToFileURL(join(dir, "client.mjs")).href,
    atOnce: loadedBy(output[0]),
    ever: output.flatMap(loadedBy)
  }
}

const serverCode =
  /^src\/(adapters|cli\/|wiring|node|application\/(?!client\/|card\/signing\/)|domain\/task\/(?!view|frames)|transports\/(gateway\/(gateway|pipeline|admission)|.*server\.ts))/

it("loads no server code on Node, and gRPC only when it is used", async () => {
  const { atOnce, ever } = await bundle("node")
  expect(ever).toContain("src/transports/grpc/client.ts")
  expect(ever.filter((id) => serverCode.test(id))).toEqual([])
  expect(atOnce.filter((id) => /grpc|bufbuild/.test(id))).toEqual([])
})

it("bundles for a browser without Node's modules, and that bundle works on each of its bindings", async () => {
  const { entry, ever } = await bundle("browser")
  expect(ever.filter((id) => serverCode.test(id) || /^node:|grpc/.test(id))).toEqual([])
  const { connect } = await import(entry)
  const { url } = await listen(demo)
  for (const binding of ["jsonrpc", "rest", "websocket"]) {
    await using client = await connect(url, { binding })
    expect(printed(await collect(client.stream("chunks 2")))).toBe("chunk-0 chunk-1 ")
  }
})

it.runIf(process.env.LEDGER_TEST_BUILT)(
  "is still apart from the server once the modules are joined",
  async () => {
    const sourcesOf = (ids) =>
      ids
        .filter((id) => id.startsWith("dist/"))
        .flatMap((id) => readFileSync(join(root, id), "utf8").match(/(?<=^\/\/ )src\/\S+$/gm) ?? [])
    const ofServer = (ids) => sourcesOf(ids).filter((id) => serverCode.test(id))
    expect(ofServer((await bundle("node", "dist/promise.js")).atOnce)).not.toEqual([])
    expect(ofServer((await bundle("node", "dist/client.js")).ever)).toEqual([])
    const { ever } = await bundle("browser", "dist/client.js")
    expect([...ofServer(ever), ...ever.filter((id) => /^node:|grpc/.test(id))]).toEqual([])
  }
)
