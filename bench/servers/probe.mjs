// Loaded into every measured process, to report what it has used.
process.on("message", (collect) => {
  if (collect) globalThis.gc()
  const { user, system } = process.cpuUsage()
  const { rss, heapUsed, external } = process.memoryUsage()
  process.send({
    cpuMicros: user + system,
    peakBytes: process.resourceUsage().maxRSS * 1024,
    rss,
    live: heapUsed + external
  })
})
process.on("disconnect", () => process.exit())
process.channel.unref()
