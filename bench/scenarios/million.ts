/** One server through a million sends on SQLite. */
import { alternate, load, settings, timed } from "../measure.ts"
import { ledger, runCommand } from "../processes.ts"
import { comparison, figure } from "../rows.ts"
import { fill, getAny } from "./reads.ts"

export const million = {
  million: async () => {
    const total = Number(settings.million)
    const tasks = (count) => `${count.toLocaleString("en-US")} tasks`
    const [small, large] = [
      { server: await ledger("sqlite"), ids: [] },
      { server: await ledger("sqlite"), ids: [] }
    ]
    await fill(small.server, total / 100, small.ids)

    const tenths = []
    for (let tenth = 0; tenth < 10; tenth++) {
      const sample = await fill(large.server, total / 10, large.ids)
      tenths.push({ ...sample, memory: { value: (await large.server.usage()).rss / 1e6 } })
    }
    const latency =
      ({ server, ids }) =>
      () =>
        timed(load(server, getAny(ids), { connections: 1 }), "p50")
    const gets = await alternate({ small: latency(small), large: latency(large) })

    await large.server.stop()
    const { audits } = await alternate(
      { audits: () => runCommand(["audit", "--store", large.server.store], total) },
      { warmUps: 0 }
    )
    const rates = audits.map((audit) => ({ ...audit, value: total / (audit.value / 1000) }))
    return [
      comparison(
        `The last tenth of ${tasks(total)}, SQLite`,
        "/s",
        tenths.slice(-1),
        "the first",
        tenths.slice(0, 1),
        { atLeast: 0.5 }
      ),
      comparison(
        "Resident memory after the last tenth",
        "MB",
        [tenths.at(-1).memory],
        "after the first",
        [tenths[0].memory],
        { atMost: 1.2 }
      ),
      comparison(`GetTask among ${tasks(total)}, SQLite`, "ms", gets.large, tasks(total / 100), gets.small, {
        atMost: 2
      }),
      comparison(`Audit of ${tasks(total)}, SQLite`, "/s", rates, "writing them", tenths, { atLeast: 10 }),
      figure(
        "Peak memory of that audit",
        "MB",
        audits.map(({ peakBytes }) => ({ value: peakBytes / 1e6 })),
        { atMost: 200 }
      )
    ]
  }
}
