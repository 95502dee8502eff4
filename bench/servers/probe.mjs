// Loaded into every measured process, to report what it has used: when asked, and as it exits.
import { writeSync } from "node:fs"
import { isMainThread } from "node:worker_threads"

const usage = () => {
  const { user, system } = process.cpuUsage()
  const { rss, heapUsed, external } = process.memoryUsage()
  return {
    cpuMicros: user + system,
    peakBytes: process.resourceUsage().maxRSS * 1024,
    rss,
    live: heapUsed + external
  }
}

if (isMainThread && process.send) {
  process.on("message", (collect) => {
    if (collect) globalThis.gc()
    process.send(usage())
  })
  process.on("disconnect", () => process.exit())
  process.channel.unref()
} else if (isMainThread) {
  process.on("exit", () => writeSync(2, `\n${JSON.stringify(usage())}`))
}
