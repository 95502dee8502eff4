/**
 * A reasoning model wants each of its tool calls back with the reasoning and signatures that came with it. Callers
 * must not see those, so they are not in the trace, and are read from the steps that recorded the model's replies.
 */
import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Turn } from "../../../ports/agent/turn.ts"
import { canonicalJson } from "../../../support/json.ts"
import { partsOf, Reply } from "./model-call.ts"
import { callPart, type ToolCall } from "./trace.ts"

/** The message in which the model made these calls, which are of one reply. */
export type Recall = (calls: ReadonlyArray<ToolCall>) => Prompt.AssistantMessage

const decodeReply = Schema.decodeUnknownOption(Schema.toCodecJson(Reply))

// Some providers number the calls of each reply from the start, so an id alone is not enough.
const keyOf = ({ id, name, params }: Prompt.ToolCallPart) => canonicalJson([id, name, params])

export const recallFrom = (replies: ReadonlyArray<Reply>): Recall => {
  const made = new Map(
    replies.map(partsOf).flatMap((parts) => {
      const reasoning = parts.filter((part) => part.type === "reasoning")
      return parts.flatMap((part) =>
        part.type === "tool-call" ? [[keyOf(part), { part, reasoning }] as const] : []
      )
    })
  )
  return (calls) => {
    const found = calls.map(callPart).map((part) => made.get(keyOf(part)) ?? { part, reasoning: [] })
    return Prompt.assistantMessage({
      content: [...(found[0]?.reasoning ?? []), ...found.map(({ part }) => part)]
    })
  }
}

export const recordedReplies = (turn: Turn, taskId: string): Effect.Effect<ReadonlyArray<Reply>> =>
  Effect.map(turn.stepsOf(taskId), (steps) =>
    steps.flatMap(({ value }) => Option.toArray(decodeReply(value)))
  )
