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
// The commands that read a whole store keep nothing for long, yet V8 would let their heaps grow to twice the size.
// Its young generation grows as modules load: to the 8 MB that suit them with Effect, and to 64 MB with the rest.
if (["audit", "rebuild", "export", "import", "retry", "cancel-tasks"].includes(process.argv[2] ?? "")) {
  const [{ setFlagsFromString }] = await Promise.all([import("node:v8"), import("effect/Effect")])
  setFlagsFromString("--no-allocation-site-pretenuring --semi-space-growth-factor=1 --min-semi-space-size=8")
}
const { main } = await import("./cli/main.ts")
main()
