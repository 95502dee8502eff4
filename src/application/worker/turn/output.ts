/** What a turn shows its clients. A run that follows another shows nothing twice. */
import * as Effect from "effect/Effect"
import type { Emission, MessageDraft, Report } from "../../../domain/task/commands.ts"
import type { ArtifactUpdated } from "../../../domain/task/events.ts"
import type { Resumption } from "../../../domain/task/resume.ts"
import { canonicalJson } from "../../../support/json.ts"
import type { Emitter } from "./emitter.ts"
import type { Journal } from "./journal.ts"
import { type Enclosing, EnclosingStep, Misuse } from "./run.ts"

type Update = Omit<ArtifactUpdated, "type">

const contentOf = ({ parts, metadata }: MessageDraft) => canonicalJson([parts, metadata])

/** Output could be neither rolled back with a transaction nor committed with it. */
const outsideTransaction = (step: Enclosing | undefined) => {
  if (step?.isTransaction)
    throw new Misuse(`The transaction "${step.path.at(-1)}" writes output: do that after it`)
  return step
}

/** What is left of earlier runs for this one to respect. */
class EarlierOutput {
  readonly suspension: Resumption["suspension"]
  readonly owed: Set<Update>
  readonly owedByStep = new Map<string, Array<Update>>()
  /** How often each status message was sent. */
  readonly reported = new Map<string, number>()

  constructor({ suspension, owed, reported }: Resumption) {
    this.suspension = suspension
    this.owed = new Set(owed)
    for (const update of owed)
      for (const step of update.steps ?? [])
        if (this.owedByStep.get(step)?.push(update) === undefined) this.owedByStep.set(step, [update])
    for (const content of reported.map(contentOf))
      this.reported.set(content, (this.reported.get(content) ?? 0) + 1)
  }
}

export class Output {
  #counted = { after: 0, shown: 0 }
  readonly #emitter: Emitter
  readonly #journal: Journal
  #earlier: EarlierOutput | undefined

  constructor(emitter: Emitter, journal: Journal) {
    this.#emitter = emitter
    this.#journal = journal
  }

  /** How many writes and reports the code has made outside its steps since its last outcome, sent or not. */
  get shown(): number {
    return this.#counted.after === this.#journal.through ? this.#counted.shown : 0
  }

  /** While the code does again what it did before it was suspended: the version of the last outcome that it had then. */
  get shownThrough(): number | undefined {
    const through = this.#earlier?.suspension?.through
    return through !== undefined && this.#journal.through <= through ? through : undefined
  }

  /** Takes back what an interrupted run left unfinished. */
  resume(resumption: Resumption): void {
    this.#earlier = new EarlierOutput(resumption)
    for (const update of resumption.resets) this.#emitter.post({ type: "Write", update })
  }

  /** `update` is made when the effect runs, and throws if the agent's output is bad. */
  write(update: () => Update): Effect.Effect<void> {
    return Effect.withFiber((fiber) => {
      const step = outsideTransaction(fiber.getRef(EnclosingStep))
      const { artifact, append, lastChunk, metadata } = update()
      if (step ? step.hasFailed() : this.#wasShown()) return Effect.void
      return this.#emit(step, {
        type: "Write",
        update: { artifact, append, lastChunk, metadata, steps: step?.path }
      })
    })
  }

  report(make: () => Report): Effect.Effect<void> {
    return Effect.withFiber((fiber) => {
      const step = outsideTransaction(fiber.getRef(EnclosingStep))
      const report = make()
      if ((step ? step.hasFailed() : this.#wasShown()) || this.#wasReported(report)) return Effect.void
      return this.#emit(step, report)
    })
  }

  /** Puts back the output of finished steps that a reset took out: that of one step, or all that is left. */
  restore(step?: string): void {
    if (this.#earlier === undefined) return
    const { owed, owedByStep } = this.#earlier
    for (const update of step === undefined ? owed : (owedByStep.get(step) ?? []))
      if (owed.delete(update)) this.#emitter.post({ type: "Write", update })
  }

  #emit(step: Enclosing | undefined, emission: Emission): Effect.Effect<void> {
    const mustWait = step === undefined && this.#emitter.isFull
    return mustWait ? this.#journal.holdDuring(this.#emitter.commit(emission)) : this.#emitter.emit(emission)
  }

  /** All that the code does before the outcome that woke it was shown before it was suspended. */
  #wasShown(): boolean {
    const suspension = this.#earlier?.suspension
    const { through } = this.#journal
    this.#counted = { after: through, shown: this.shown + 1 }
    if (suspension === undefined || through > suspension.through) return false
    return !suspension.wokeEarly || through < suspension.through || this.shown <= suspension.shown
  }

  #wasReported({ state, message }: Report): boolean {
    const reported = this.#earlier?.reported
    if (!reported?.size || message === undefined || state !== "TASK_STATE_WORKING") return false
    const content = contentOf(message)
    const count = reported.get(content) ?? 0
    if (count > 0) reported.set(content, count - 1)
    // Something new has been said, so the run has come further than the last.
    else reported.clear()
    return count > 0
  }
}
