import * as Effect from "effect/Effect"
import type { Part } from "../../../domain/protocol/index.ts"
import type { Turn } from "../../../ports/agent/turn.ts"

/** The artifact that all of an exchange's model calls write to, a paragraph each. */
export class Answer {
  readonly #turn: Turn
  readonly #id: string
  #isBegun = false
  #separator = ""

  constructor(turn: Turn, id: string) {
    this.#turn = turn
    this.#id = id
  }

  write(part: Part): Effect.Effect<void> {
    const spaced = part.text === undefined ? part : { text: this.#separator + part.text }
    const isFirst = !this.#isBegun
    this.#isBegun = true
    this.#separator = ""
    return this.#turn[isFirst ? "artifact" : "append"](this.#id, spaced)
  }

  /** Notes that a call has written its part, be it in an earlier attempt. */
  endParagraph() {
    this.#isBegun = true
    this.#separator = "\n\n"
  }

  readonly close = Effect.suspend(() =>
    this.#isBegun ? this.#turn.append(this.#id, "", { lastChunk: true }) : Effect.void
  )
}
