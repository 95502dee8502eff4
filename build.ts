/** Joins our modules into a few files, since Node takes about a millisecond to load each. */
import { chmodSync, copyFileSync } from "node:fs"
import { resolve } from "node:path"
import { build, type BuildOptions, type ChunkingContext } from "rolldown"
import manifest from "./package.json" with { type: "json" }

const targets = [...Object.values(manifest.exports), ...Object.values(manifest.imports["#client-platform"])]
const published = targets.flatMap((target) => (typeof target === "string" ? [] : target["a2a-ledger-source"]))
const threads = ["./src/adapters/sql/sqlite/sqlite-thread.ts", "./src/cli/audit/audit-thread.ts"]

/** Whether `entry` loads a module: at once, or at any time. */
const loadedBy = (entry: string, when: "at once" | "ever") => {
  const ids = new Set([resolve("src", entry)])
  return (id: string, graph: ChunkingContext) => {
    if (ids.size > 1) return ids.has(id)
    for (const each of ids) {
      const { importedIds = [], dynamicallyImportedIds = [] } = graph.getModuleInfo(each) ?? {}
      for (const next of [...importedIds, ...(when === "ever" ? dynamicallyImportedIds : [])]) ids.add(next)
    }
    return ids.has(id)
  }
}

const inServer = loadedBy("promise.ts", "at once")

/** What every server loads is cut only where a client, in a browser or on Node, needs no more of it. */
const groups = Object.entries({
  common: loadedBy("client.ts", "ever"),
  "common-node": loadedBy("transports/client/platform-node.ts", "ever"),
  "server-only": inServer
}).map(([name, isLoaded], index, all) => ({
  name: (id: string, graph: ChunkingContext) =>
    inServer(id, graph) && isLoaded(id, graph) ? name : undefined,
  debugName: name,
  priority: all.length - index
}))

/** No dependency is bundled, so that the engine and an app share one Effect. */
const library: BuildOptions = {
  input: [...new Set(published), "./src/bin.ts", "./src/cli/serve/demo.ts", ...threads],
  platform: "node",
  external: /^[^./](?!:)/,
  output: { dir: "dist", cleanDir: true, codeSplitting: { groups } }
}

/** The command once more, with the parts of Effect that it uses: see `src/bin.ts`. */
const standalone: BuildOptions = {
  input: ["./src/cli/main.ts", ...threads],
  platform: "node",
  external: [/^@(grpc|bufbuild)\//, /^@effect\/sql-(pg|mysql2)/],
  resolve: { conditionNames: ["a2a-ledger-source", "node", "import"] },
  output: { dir: "dist/standalone", comments: false }
}

const pageIn = (dir: string): BuildOptions => ({
  input: "./src/transports/inspector/page/main.ts",
  output: { dir: `${dir}/page` }
})

// The library comes first, since its build empties the folder.
for (const options of [library, pageIn("dist"), standalone, pageIn("dist/standalone")]) await build(options)
for (const name of ["effect", "ws"])
  copyFileSync(`node_modules/${name}/LICENSE`, `dist/standalone/LICENSE-${name}`)
chmodSync("dist/bin.js", 0o755)
