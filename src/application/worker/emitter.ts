import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Emission } from "../../domain/task/commands.ts"
import type { StoreError } from "../../ports/store/task-store.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import type { Verdict } from "../ledger/proposal.ts"

/** How far an agent may run ahead of its commits, in rough bytes. */
const pipelineBytes = 256 * 1024

const weightOf = (emission: Emission) =>
  emission.type === "Write"
    ? emission.update.artifact.parts.reduce(
        (sum, part) => sum + ((part.text ?? part.raw)?.length ?? 4096),
        128
      )
    : 4096

/** Carries one claim's emissions to the log, in order. */
export class Emitter {
  /** Once set, nothing more of the agent's is written. */
  isOver = false
  readonly #ledger: Ledger
  readonly #task: OpenTask
  readonly #claim: number
  readonly #onLost: (error: StoreError) => void
  #inFlight = 0

  /** `onLost` is told when the store will not take an emission. */
  constructor(ledger: Ledger, task: OpenTask, claim: number, onLost: (error: StoreError) => void) {
    this.#ledger = ledger
    this.#task = task
    this.#claim = claim
    this.#onLost = onLost
  }

  /** Returns at once, unless too much is still uncommitted. */
  emit(emission: Emission): Effect.Effect<void> {
    if (this.isOver) return Effect.void
    if (this.#inFlight >= pipelineBytes) return this.commit(emission)
    this.#enqueue(emission)
    return Effect.void
  }

  /** Returns when the emission is durable. Interrupts the fiber if it never will be. */
  commit(emission: Emission): Effect.Effect<void> {
    return Effect.callback((resume) => {
      if (this.isOver) return resume(Effect.interrupt)
      this.#enqueue(emission, (verdict) => resume(Result.isSuccess(verdict) ? Effect.void : Effect.interrupt))
    })
  }

  /** Only a turn's first ending counts. */
  end(emission: Emission): void {
    if (this.isOver) return
    this.isOver = true
    this.#enqueue(emission)
  }

  #enqueue(emission: Emission, then?: (verdict: Verdict) => void): void {
    const weight = weightOf(emission)
    this.#inFlight += weight
    this.#ledger.enqueue(this.#task, {
      command: { type: "Emit", claim: this.#claim, emission },
      settle: (verdict) => {
        this.#inFlight -= weight
        if (Result.isFailure(verdict) && verdict.failure._tag === "StoreError") this.#onLost(verdict.failure)
        then?.(verdict)
      }
    })
  }
}
