/** An audit's findings as the page shows them. */
import { clip } from "../../support/text.ts"
import { breaksChain, describeKind, type Finding, showsLoss } from "../audit/finding.ts"
import type { Contrast, ShownFinding } from "./reports.ts"

const most = { context: 80, difference: 2_000 }

/** Two values as JSON, cut down to where they differ, however far in that is. */
const contrast = (storedValue: unknown, expectedValue: unknown): Contrast => {
  const stored = JSON.stringify(storedValue) ?? "nothing"
  const expected = JSON.stringify(expectedValue) ?? "nothing"
  const shorter = Math.min(stored.length, expected.length)
  let start = 0
  while (start < shorter && stored.codePointAt(start) === expected.codePointAt(start)) start++
  let end = 0
  while (start + end < shorter && stored.at(-1 - end) === expected.at(-1 - end)) end++
  const middleOf = (json: string) => clip(json.slice(start, json.length - end), most.difference)
  const from = Math.max(0, start - most.context)
  return {
    before: `${from > 0 ? "…" : ""}${stored.slice(from, start)}`,
    stored: middleOf(stored),
    expected: middleOf(expected),
    after: clip(stored.slice(stored.length - end), most.context)
  }
}

export const showFindings = (findings: ReadonlyArray<Finding>): Array<ShownFinding> => {
  const isLogDamaged = findings.some(breaksChain)
  return findings.map((finding) => ({
    kind: finding.kind,
    description: describeKind(finding.kind),
    path: finding.path,
    values: contrast(finding.stored, finding.expected),
    isFromDamagedLog:
      isLogDamaged && (finding.kind === "altered" || !(breaksChain(finding) || showsLoss(finding)))
  }))
}
