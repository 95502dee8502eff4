/** The two ways in which a model comes to have a question: it asks one, or it calls a tool that needs approval. */
import type * as Prompt from "effect/ai/Prompt"
import * as Tool from "effect/ai/Tool"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { dataPart, textOf } from "../../../domain/protocol/content.ts"
import type { Message, Part } from "../../../domain/protocol/index.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { refusal, type RunnableTool } from "./tools.ts"
import { dataIn, ToolCall } from "./trace.ts"

const Question = Schema.Struct({ question: Schema.NonEmptyString })
const isQuestion = Schema.is(Question)

/** A proper question goes to the user, so all that is left to run is a malformed one. */
export const askUser: RunnableTool<never> = {
  definition: Tool.make("ask_user", {
    description:
      "Ask the user for something that you need in order to go on. The answer is their next message.",
    parameters: Question
  }).annotate(Tool.Readonly, true),
  run: () => Effect.succeed(refusal('Expected { "question": "..." }.'))
}

const needsApproval = (
  { needsApproval: rule, parametersSchema }: Tool.Any,
  call: ToolCall,
  messages: ReadonlyArray<Prompt.Message>
) => {
  if (typeof rule !== "function") return Effect.succeed(rule === true)
  return Schema.decodeEffect(Schema.toCodecJson(parametersSchema))(call.arguments).pipe(
    Effect.matchEffect({
      // The tool will refuse these arguments without running.
      onFailure: () => Effect.succeed(false),
      onSuccess: (parameters) => {
        const verdict = rule(parameters, { toolCallId: call.id, messages })
        return typeof verdict === "boolean" ? Effect.succeed(verdict) : verdict
      }
    })
  )
}

/** For each call, whether it needs approval. */
export const approvalsNeeded = <R>(
  tools: ReadonlyMap<string, RunnableTool<R>>,
  calls: ReadonlyArray<ToolCall>,
  messages: ReadonlyArray<Prompt.Message>
) =>
  Effect.forEach(calls, (call) => {
    const tool = tools.get(call.tool)
    return tool ? needsApproval(tool.definition, call, messages) : Effect.succeed(false)
  })

export interface Triage {
  /** The calls to run now. */
  readonly ready: ReadonlyArray<ToolCall>
  /** Those that wait for a yes. */
  readonly held: ReadonlyArray<ToolCall>
  /** For the user. Empty if there is nothing to ask. */
  readonly question: ReadonlyArray<Part>
}

export const triage = <R>(
  tools: ReadonlyMap<string, RunnableTool<R>>,
  calls: ReadonlyArray<ToolCall>,
  isApprovalNeeded: ReadonlyArray<boolean>
): Triage => {
  const ready: Array<ToolCall> = []
  const held: Array<ToolCall> = []
  const lines: Array<string> = []
  for (const [place, call] of calls.entries()) {
    if (tools.get(call.tool) === askUser && isQuestion(call.arguments)) lines.push(call.arguments.question)
    else (isApprovalNeeded[place] ? held : ready).push(call)
  }
  // A yes must be an answer to one thing only, so approval comes first. The model can ask again.
  const text =
    held.length === 0
      ? lines.join("\n")
      : `Allow ${held.map((call) => `${call.tool} ${JSON.stringify(call.arguments)}`).join(" and ")}? Answer yes or no.`
  return { ready, held, question: text === "" ? [] : [{ text }, ...held.map((call) => dataPart(call))] }
}

/** The calls that the turn's message gives a verdict on. */
export const heldCalls = ({ task }: Turn) => {
  const question = task.history?.at(-2)
  return question?.role === "ROLE_AGENT" ? dataIn(ToolCall, question.parts) : []
}

export const approves = (answer: Message) => /^\s*y(es)?[.!]?\s*$/i.test(textOf(answer))
