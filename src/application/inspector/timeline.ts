/** Where a task's time went: turns, the claims in each, their steps, and the pauses between. */
import { stoppedEarly } from "../../domain/task/claims.ts"
import type { LogEvent } from "../../domain/task/events.ts"
import { hasEnded, type TaskFold } from "../../domain/task/fold.ts"
import { clip } from "../../support/text.ts"
import { around, titleOf } from "./excerpts.ts"
import type { Span } from "./reports.ts"

type Growing = { -readonly [K in keyof Span]: Span[K] }

/** Counted apart, so that a crash is not crowded out by the steps around it. */
const most = { steps: 16, others: 24 }

/** A wait for a worker that is shorter than this is not shown. */
const shortestQueueMillis = 10

const endsUnresumed = (event: LogEvent) =>
  event.type === "StatusChanged" && event.status.message?.parts[0]?.text === stoppedEarly

const nearest = (spans: ReadonlyArray<Span>, version: number, count: number) =>
  around(
    spans,
    spans.findLastIndex((span) => span.version <= version),
    count
  )

export class Timeline {
  readonly tally = { turns: 0, steps: 0, crashes: 0 }
  readonly #spans: Array<Span> = []
  #turn: Growing | undefined
  /** The claim or the pause that is under way. */
  #phase: Growing | undefined
  #lastAt = 0

  /** `fold` is the task after the event. */
  take(event: LogEvent, at: number, fold: TaskFold): void {
    const add = (kind: Span["kind"], label: string, detail = "", from = at, to?: number): Growing => {
      const span = { kind, label, detail, version: fold.version, from, to }
      this.#spans.push(span)
      return span
    }
    const enter = (kind: Span["kind"], label: string, detail = "", from = at) => {
      this.#endPhase(from)
      this.#phase = add(kind, label, detail, from)
    }

    if (event.type === "MessageAccepted") {
      this.#endPhase(at)
      this.#endTurn(at)
      this.#turn = add("turn", `Turn ${++this.tally.turns}`, titleOf(event.message))
      enter("wait", "Queued")
    } else if (event.type === "Claimed") {
      if (this.#phase?.label === "Queued" && at - this.#phase.from < shortestQueueMillis) this.#spans.pop()
      enter(
        "claim",
        `Attempt ${event.attempt}`,
        `${fold.turn?.starts === 1 ? "on" : "resumed on"} ${clip(event.worker)}`
      )
    } else if (event.type === "StepRecorded") {
      this.tally.steps++
      add("step", clip(event.name), "", at - event.millis, at)
    } else if (event.type === "Released" && event.reason === "handover") {
      enter("wait", "Handed over")
    } else if ((event.type === "Released" && event.reason === "crash") || endsUnresumed(event)) {
      this.tally.crashes++
      // Nobody records the moment of a crash. It came after the worker's last event.
      enter("crash", "Crash", "the worker went silent", this.#lastAt)
    }

    if (hasEnded(fold)) this.#endPhase(at)
    else if (this.#turn && !fold.turn) {
      const wanted = fold.view.status.state === "TASK_STATE_AUTH_REQUIRED" ? "credentials" : "input"
      enter("wait", `Waiting for ${wanted}`)
    }
    if (!fold.turn) this.#endTurn(at)
    this.#lastAt = at
  }

  /** The spans nearest to an event, with one `more` for each run of the others. */
  near(version: number): Array<Span> {
    const { step = [], other = [] } = Object.groupBy(this.#spans, ({ kind }) =>
      kind === "step" ? kind : "other"
    )
    const kept = new Set([...nearest(step, version, most.steps), ...nearest(other, version, most.others)])
    const shown: Array<Span> = []
    let start = 0
    const skipTo = (end: number) => {
      const [first, middle, last] = [start, (start + end) >> 1, end - 1].map((index) => this.#spans[index])
      if (end > start && first && middle && last) {
        const label = `${(end - start).toLocaleString("en")} more`
        shown.push({
          kind: "more",
          label,
          detail: "",
          version: middle.version,
          from: first.from,
          to: last.to
        })
      }
      start = end + 1
    }
    this.#spans.forEach((span, index) => {
      if (!kept.has(span)) return
      skipTo(index)
      shown.push({ ...span })
    })
    skipTo(this.#spans.length)
    return shown
  }

  #endPhase(at: number): void {
    if (this.#phase) this.#phase.to = at
    this.#phase = undefined
  }

  #endTurn(at: number): void {
    if (this.#turn) this.#turn.to = at
    this.#turn = undefined
  }
}
