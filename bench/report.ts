/** Rows as a Markdown table. */
export const number = (value) =>
  Number(value.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 3 })

const withUnit = ({ value, spread }, unit) =>
  `${number(value)}${["/s", "×"].includes(unit) ? "" : " "}${unit}${spread > 0 ? ` ±${Math.round(100 * spread)}%` : ""}`

const goalOf = ({ goal, met, unit, baseline }) =>
  goal
    ? `${goal.atLeast ? "≥" : "≤"} ${goal.atLeast ?? goal.atMost}${baseline || unit === "×" ? "×" : ` ${unit}`} ${met ? "met" : "**missed**"}`
    : ""

const both = ({ ours, baseline }, field, scale = 1) =>
  ours[field] === undefined
    ? ""
    : [ours, baseline]
        .flatMap((side) => (side?.[field] === undefined ? [] : number(side[field] / scale)))
        .join(" / ")

const columns = {
  Work: ({ work }) => work,
  "a2a-ledger": ({ ours, unit }) => withUnit(ours, unit),
  Against: ({ baselineName, baseline, unit }) =>
    baseline ? `${baselineName}: ${withUnit(baseline, unit)}` : "",
  Ratio: ({ ratio }) => (ratio === undefined ? "" : `${number(ratio)}×`),
  Goal: goalOf,
  "CPU µs": (row) => both(row, "cpu"),
  "p50 ms": (row) => both(row, "p50"),
  "p99 ms": (row) => both(row, "p99"),
  "Peak MB": (row) => both(row, "peakBytes", 1e6)
}

const line = (cells) => `| ${cells.join(" | ")} |`

export const header = `${line(Object.keys(columns))}\n${line(Object.keys(columns).map(() => "---"))}`

export const tableRow = (row) => line(Object.values(columns).map((cell) => cell(row)))
