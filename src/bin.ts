#!/usr/bin/env node
// Nothing is imported statically: on an older Node the imports would fail before this could say why.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number)
if (major < 22 || (major === 22 && minor < 21)) {
  console.error(`a2a-ledger needs Node 22.21 or later, and this is ${process.version}: install a newer Node.`)
  process.exit(1)
}
const { enableCompileCache } = await import("node:module")
enableCompileCache()
// A served module and a database's driver have to share their Effect with the engine. Everything else runs from a
// build that has Effect inside, which loads in half the time. A false match only costs that time.
const sharesEffect = /\bserve\b|--wizard|postgres|mysql|mariadb/.test(
  [...process.argv.slice(2), process.env.A2A_STORE].join(" ")
)
const { main } = await (sharesEffect ? import("./cli/main.ts") : import("#standalone-command"))
main()
