/** `npm run bench -- [--only REGEX] [--seed N] [--rounds N] [--seconds N] [--million N] [--publish]` */
import { settings } from "./measure.ts"
import { cleanUp } from "./processes.ts"
import { header, tableRow } from "./report.ts"
import { reads } from "./scenarios/reads.ts"
import { sends } from "./scenarios/sends.ts"
import { streams } from "./scenarios/streams.ts"

const scenarios = { ...sends, ...streams, ...reads }

console.log(header)
for (const [name, scenario] of Object.entries(scenarios)) {
  if (!new RegExp(settings.only).test(name)) continue
  try {
    for (const row of await scenario()) console.log(tableRow(row))
  } catch (error) {
    console.error(`${name} failed:`, error)
    process.exitCode = 1
  } finally {
    await cleanUp()
  }
}
