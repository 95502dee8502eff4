/** The open task's audit. It replays the whole log, so it is not repeated at every poll. */
import type { AuditReport, ShownFinding, TaskReport } from "../../../application/inspector/reports.ts"
import { h } from "./dom.ts"
import { counted, dateTime, number } from "./format.ts"
import { queryOf } from "./place.ts"
import { type Answer, ask } from "./watch.ts"
import { actionsView, badge, card, note, type Tone } from "./widgets.ts"

const valuesView = ({ values, isFromDamagedLog }: ShownFinding) => {
  const side = (name: string, tone: Tone, difference: string) => [
    h("dt", tone, name),
    h("dd", tone, values.before, h("mark", "", difference), values.after)
  ]
  return isFromDamagedLog
    ? [side("Stored", "plain", values.stored), side("Damaged log", "bad", values.expected)]
    : [side("Stored", "bad", values.stored), side("Expected", "good", values.expected)]
}

const findingView = (finding: ShownFinding) =>
  h(
    "article",
    "finding",
    h("h3", "", h("code", "", finding.path), h("span", "aside", finding.description)),
    finding.kind !== "newer" && h("dl", "", valuesView(finding))
  )

export class Audit {
  readonly #onVerdict: () => void
  #asking: AbortController | undefined
  /** How long the log was when the audit began. */
  #version = 0
  #answer: Answer<AuditReport> | undefined

  constructor(onVerdict: () => void) {
    this.#onVerdict = onVerdict
  }

  /** Audits a task when it is first seen, whenever it has come to rest anew, and until there is a verdict. */
  keepUp(report: TaskReport): void {
    const hasMoved = report.isAtRest && report.head.version !== this.#version
    if (hasMoved || !(this.#asking ?? this.#answer?.value)) void this.run(report)
  }

  /** The last verdict stays until the next comes, so that the card keeps its size. */
  async run({ id, head }: TaskReport): Promise<void> {
    this.#asking?.abort()
    const { signal } = (this.#asking = new AbortController())
    this.#version = head.version
    const answer = await ask<AuditReport>(`api/audit?${queryOf({ taskId: id })}`, signal)
    if (signal.aborted) return
    this.#asking = undefined
    this.#answer = answer
    this.#onVerdict()
  }

  forget(): void {
    this.#asking?.abort()
    this.#asking = this.#answer = undefined
  }

  badge() {
    const findings = this.#answer?.value?.findings
    if (this.#asking) return badge("auditing", "plain")
    if (findings === undefined) return badge("not audited", "plain")
    if (findings.length === 0) return badge("audit passed", "good")
    if (findings.every(({ kind }) => kind === "newer")) return badge("written by a newer version", "plain")
    const attributes = { id: "to-audit", class: "badge bad" }
    return h("button", attributes, `audit: ${counted(findings.length, "finding")}`)
  }

  card() {
    const again = h("button", { id: "audit-again" }, this.#asking ? "Running…" : "Run again")
    return card("Audit", again, this.#verdict())
  }

  #verdict() {
    const answer = this.#answer
    if (answer === undefined) return note("Replaying the log…")
    if ("problem" in answer) return note(answer.problem)
    const { findings, actions, at } = answer.value
    if (findings.length > 0) return [findings.map(findingView), actionsView(actions)]
    return h(
      "p",
      { class: "verdict good", title: dateTime(at) },
      `Hash chain and projections are sound through event ${number(this.#version)}.`
    )
  }
}
