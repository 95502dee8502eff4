/** Joins our modules into a few files, since Node takes about a millisecond to load each. */
import { chmodSync } from "node:fs"
import { build } from "rolldown"
import manifest from "./package.json" with { type: "json" }

const targets = [...Object.values(manifest.exports), ...Object.values(manifest.imports["#client-platform"])]
const published = targets.flatMap((target) => (typeof target === "string" ? [] : target["a2a-ledger-source"]))
const threads = ["./src/adapters/sql/sqlite/sqlite-thread.ts", "./src/cli/audit/audit-thread.ts"]

// No dependency is bundled, so that the engine and an app share one Effect.
await build({
  input: [...new Set(published), "./src/bin.ts", "./src/cli/serve/demo.ts", ...threads],
  platform: "node",
  external: /^[^./](?!:)/,
  output: { dir: "dist", cleanDir: true }
})
await build({ input: "./src/transports/inspector/page/main.ts", output: { dir: "dist/page" } })
chmodSync("dist/bin.js", 0o755)
