/** One call of the model, streamed into the answer. */
import * as AiError from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Prompt from "effect/ai/Prompt"
import * as Response from "effect/ai/Response"
import type * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { filePart } from "../../../domain/protocol/content.ts"
import type { Part } from "../../../domain/protocol/index.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { askedDelayMillis, failBecause, meaningOf } from "./failures.ts"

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

/** What the call's step records. */
export const Reply = Schema.Struct({
  said: Prompt.Prompt,
  finish: Response.FinishReason,
  wrote: Schema.Boolean
})
export type Reply = typeof Reply.Type

export const partsOf = ({ said }: Pick<Reply, "said">) =>
  said.content.flatMap((message) => (message.role === "assistant" ? message.content : []))

const longestWaitMillis = 30_000

const brokeOff = (description: string) =>
  AiError.make({
    module: "a2a-ledger",
    method: "callModel",
    reason: new AiError.InternalProviderError({ description })
  })

const shownOf = (part: Response.AnyPart) => {
  if (part.type === "file") return filePart(part.data, { mediaType: part.mediaType })
  return part.type === "text-delta" && part.delta !== "" ? { text: part.delta } : undefined
}

const isSubstantial = (part: Response.AnyPart) =>
  part.type === "tool-call" ||
  part.type === "file" ||
  (part.type === "text-delta" && part.delta.trim() !== "")

export const callModel = (
  prompt: ReadonlyArray<Prompt.Message>,
  tools: ReadonlyArray<Tool.Any>,
  answer: Answer,
  retries: number
) => {
  let wrote = false

  const once = Effect.gen(function* () {
    const parts: Array<Response.AnyPart> = []
    const stream = LanguageModel.streamText({
      prompt: Prompt.fromMessages(prompt),
      toolkit: Toolkit.make(...tools),
      disableToolCallResolution: true,
      // A call of an unknown tool, or with bad arguments, is for the model to put right.
      toolCallValidation: "deferred"
    })
    yield* Stream.runForEach(stream, (part) => {
      if (part.type === "error") return Effect.fail(brokeOff(JSON.stringify(part.error)))
      parts.push(part)
      const shown = shownOf(part)
      wrote ||= shown !== undefined
      return shown ? answer.write(shown) : Effect.void
    })
    const finish = parts.findLast((part) => part.type === "finish")?.reason ?? "error"
    // A reason that the provider's package does not know is one such as an overload or an abort.
    if (finish === "error" || finish === "unknown" || finish === "other")
      return yield* brokeOff(`The response ended before it had finished (${finish})`)
    if ((finish === "stop" || finish === "tool-calls") && !parts.some(isSubstantial))
      return yield* brokeOff("The response has neither text nor a tool call")
    return { said: Prompt.fromResponseParts(parts), finish, wrote } satisfies Reply
  })

  // Once a client may have read some of the reply, another reply cannot take its place.
  const attempt = (failures: number): typeof once =>
    Effect.catch(once, (error) => {
      const wait = askedDelayMillis(error) ?? 500 * 2 ** failures
      return wrote || meaningOf(error)[0] !== "transient" || failures >= retries || wait > longestWaitMillis
        ? Effect.fail(error)
        : Effect.delay(attempt(failures + 1), wait)
    })

  return Effect.catch(attempt(0), (error) => failBecause(meaningOf(error), error))
}
