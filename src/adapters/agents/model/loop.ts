/** A turn of a model agent: the model and its tools take turns until it has answered or has a question. */
import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { AgentDescription } from "../../../ports/agent/agent.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { Answer } from "./answer.ts"
import { approves, askUser, heldCalls, triage } from "./asking.ts"
import { isUsers, messagesOf, wasTaken } from "./conversation.ts"
import { callModel, Reply } from "./model-call.ts"
import { type Bench, callTool, report } from "./tool-call.ts"
import { asJson, refusal, type RunnableTool } from "./tools.ts"
import { artifactId, callPart, type ToolCall } from "./trace.ts"

export interface LoopOptions {
  /** The system prompt. */
  readonly system?: string | ((turn: Turn) => string) | undefined
  /** In one turn. 10 unless given. */
  readonly maxModelCalls?: number | undefined
  /** How many of the context's earlier tasks the model is shown. 20 unless given. */
  readonly earlierTasks?: number | undefined
  /** How often a model call that failed in passing, before its first token, is made again. 2 unless given. */
  readonly retries?: number | undefined
  /** How many of one reply's tool calls run at once. 1 unless given, which keeps them in the model's order. */
  readonly concurrency?: number | "unbounded" | undefined
  /** Whether the model has the tool `ask_user`. On unless turned off. */
  readonly askUser?: boolean | undefined
  /** Whether tool calls and their results are an artifact, which the caller can read. On unless turned off. */
  readonly trace?: boolean | undefined
  /**
   * Unless given, a turn resumes, but fails rather than repeat a tool call that the crash cut short, if the tool is
   * not annotated as `Readonly` or `Idempotent`. `resume` repeats any such call; `fail` never resumes.
   */
  readonly onCrash?: AgentDescription["onCrash"]
}

const callsIn = ({ said }: Reply): Array<ToolCall> =>
  said.content
    .flatMap((message) => (message.role === "assistant" ? message.content : []))
    .flatMap((part) =>
      part.type === "tool-call" && !part.providerExecuted
        ? { id: part.id, tool: part.name, arguments: asJson(part.params) }
        : []
    )

const conversationOf = Effect.fnUntraced(function* (turn: Turn, { system, earlierTasks = 20 }: LoopOptions) {
  const earlier = earlierTasks > 0 ? yield* turn.earlierTasks(earlierTasks) : []
  const content = typeof system === "function" ? system(turn) : system
  const messages = [...earlier.filter(wasTaken), turn.task].flatMap(messagesOf)
  return content ? [Prompt.systemMessage({ content }), ...messages] : messages
})

export const runLoop = Effect.fnUntraced(function* <R>(
  turn: Turn,
  given: ReadonlyArray<RunnableTool<R>>,
  options: LoopOptions
) {
  const { maxModelCalls = 10, retries = 2, concurrency = 1 } = options
  const turnNumber = turn.task.history?.filter(isUsers).length ?? 1
  const offered = options.askUser === false ? given : [askUser, ...given]
  const tools = new Map(
    offered.map((tool): [string, RunnableTool<R>] => [String(tool.definition.name), tool])
  )
  const definitions = [...tools.values()].map(({ definition }) => definition)
  const traceId = options.trace === false ? undefined : artifactId("tool-trace", turnNumber)
  const bench: Bench<R> = { turn, tools, traceId, repeatsCalls: options.onCrash === "resume" }
  const answer = new Answer(turn, artifactId("answer", turnNumber))
  const messages = yield* conversationOf(turn, options)

  // A step is named by its place in the recorded reply, which is the same in every attempt.
  const callTools = (round: number, calls: ReadonlyArray<ToolCall>, chosen = calls) =>
    Effect.forEach(chosen, (call) => callTool(bench, call, `${round}.${calls.indexOf(call) + 1}`), {
      concurrency
    })

  const held = heldCalls(turn)
  if (held.length > 0) {
    const content = yield* approves(turn)
      ? callTools(0, held)
      : Effect.forEach(held, (call) => report(bench, call, refusal("The user did not allow this call.")))
    messages.push(Prompt.assistantMessage({ content: held.map(callPart) }), Prompt.toolMessage({ content }))
  }

  for (let round = 1; round <= maxModelCalls; round++) {
    const reply = yield* turn.step(`model-${round}`, callModel(messages, definitions, answer, retries), Reply)
    if (reply.wrote) answer.endParagraph()
    if (reply.finish === "content-filter") return yield* turn.reject("The model declined to answer.")
    if (reply.finish === "length")
      return yield* turn.fail("The model reached its limit of tokens.", "budget-exhausted")

    const calls = callsIn(reply)
    if (calls.length === 0 && reply.finish !== "pause") return yield* answer.close
    const { ready, question } = yield* triage(tools, calls, messages)
    // Tools are not run for a result that no model call would be left to read.
    if (round === maxModelCalls && question.length === 0) break
    const content = yield* callTools(round, calls, ready)
    if (question.length > 0) return yield* Effect.andThen(answer.close, turn.ask(question))
    messages.push(...reply.said.content, ...(content.length > 0 ? [Prompt.toolMessage({ content })] : []))
  }
  return yield* turn.fail(`The model had no answer after ${maxModelCalls} calls.`, "budget-exhausted")
})
