/** The open task's audit. It replays the whole log, so it is not repeated at every poll. */
import type { AuditReport, ShownFinding, TaskReport } from "../../../application/inspector/reports.ts"
import { h } from "./dom.ts"
import { counted, dateTime, number } from "./format.ts"
import { queryOf } from "./place.ts"
import { type Answer, ask } from "./watch.ts"
import { badge, card, note } from "./widgets.ts"

const findingView = ({ kind, description, path, stored, expected }: ShownFinding) =>
  h(
    "article",
    "finding",
    h("h3", "", h("code", "", path), h("span", "aside", description)),
    kind !== "newer" &&
      h(
        "dl",
        "",
        h("dt", "bad", "Stored"),
        h("dd", "bad", stored),
        h("dt", "good", "Expected"),
        h("dd", "good", expected)
      )
  )

export class Audit {
  readonly #onVerdict: () => void
  #asking = new AbortController()
  /** How long the log was when the audit began. */
  #version: number | undefined
  #answer: Answer<AuditReport> | undefined

  constructor(onVerdict: () => void) {
    this.#onVerdict = onVerdict
  }

  get hasFindings(): boolean {
    return Boolean(this.#answer?.value?.findings.length)
  }

  /** Audits a task when it is first seen, and whenever it has come to rest anew. */
  async keepUp({ id, head, isAtRest }: TaskReport): Promise<void> {
    if (this.#version !== undefined && (this.#version === head.version || !isAtRest)) return
    this.forget()
    this.#version = head.version
    const { signal } = (this.#asking = new AbortController())
    const answer = await ask<AuditReport>(`api/audit?${queryOf({ taskId: id })}`, signal)
    if (signal.aborted) return
    this.#answer = answer
    this.#onVerdict()
  }

  forget(): void {
    this.#asking.abort()
    this.#version = this.#answer = undefined
  }

  badge() {
    const findings = this.#answer?.value?.findings
    if (findings === undefined) return badge(this.#answer ? "not audited" : "auditing", "plain")
    if (this.hasFindings && findings.every(({ kind }) => kind === "newer"))
      return badge("written by a newer version", "plain")
    return this.hasFindings
      ? badge(`audit: ${counted(findings.length, "finding")}`, "bad")
      : badge("audit passed", "good")
  }

  card() {
    return card("Audit", h("button", { id: "audit-again" }, "Run again"), this.#verdict())
  }

  #verdict() {
    const answer = this.#answer
    if (answer === undefined) return note("Replaying the log…")
    if ("problem" in answer) return note(answer.problem)
    const { findings, at } = answer.value
    if (findings.length > 0) return findings.map(findingView)
    return h(
      "p",
      { class: "verdict good", title: dateTime(at) },
      `Hash chain and projections are sound through event ${number(this.#version ?? 0)}.`
    )
  }
}
