#!/usr/bin/env node
// Nothing is imported statically: on an older Node the imports would fail before this could say why.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number)
if (major < 22 || (major === 22 && minor < 21)) {
  console.error(`a2a-ledger needs Node 22.21 or later, and this is ${process.version}: install a newer Node.`)
  process.exit(1)
}
// Saves about a seventh of the CPU that a short command takes.
const { enableCompileCache } = await import("node:module")
enableCompileCache()
const { main } = await import("./cli/main.ts")
main()
