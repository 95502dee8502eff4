/** Joins our modules into a few files, since Node takes about a millisecond to load each. No dependency is bundled. */
import { chmodSync } from "node:fs"
import { build, type BuildOptions } from "rolldown"
import manifest from "./package.json" with { type: "json" }

const targets = [...Object.values(manifest.exports), ...Object.values(manifest.imports["#client-platform"])]
const published = targets.flatMap((target) => (typeof target === "string" ? [] : target["a2a-ledger-source"]))

const input = [
  ...new Set(published),
  "./src/bin.ts",
  "./src/demo.ts",
  "./src/adapters/sql/sqlite-thread.ts",
  "./src/cli/audit/audit-thread.ts"
]

// The page comes second, since the first build empties the folder.
const builds: Array<BuildOptions> = [
  {
    input,
    platform: "node",
    external: /^[^./](?!:)/,
    output: { dir: "dist", cleanDir: true }
  },
  { input: "./src/transports/inspector/page/main.ts", output: { dir: "dist/page" } }
]
for (const options of builds) await build(options)
chmodSync("dist/bin.js", 0o755)
