/** A turn of a model agent: the model and its tools take turns until it has answered or has a question. */
import * as Prompt from "effect/ai/Prompt"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Message, Task } from "../../../domain/protocol/index.ts"
import type { AgentDescription } from "../../../ports/agent/agent.ts"
import type { Turn } from "../../../ports/agent/turn.ts"
import { approvalsNeeded, approves, askUser, heldCalls, triage } from "./asking.ts"
import { assistantSays, isUsers, messagesOf, messagesOfEarlier, userSays } from "./conversation.ts"
import { isGarbled } from "./files.ts"
import { Answer, callModel, partsOf, Reply } from "./model-call.ts"
import { recallFrom, recordedReplies } from "./reasoning.ts"
import {
  asJson,
  callTool,
  type Outcome,
  refusal,
  report,
  type RunnableTool,
  type ToolContext
} from "./tools.ts"
import { artifactId, type ToolCall } from "./trace.ts"

export interface LoopOptions {
  /** The system prompt. */
  readonly system?: string | ((turn: Turn) => string) | undefined
  /** For one message of the user's. 10 unless given. */
  readonly maxModelCalls?: number | undefined
  /** How many of the context's earlier tasks the model is shown. 20 unless given. */
  readonly earlierTasks?: number | undefined
  /** How often a model call that failed in passing, before its first token, is made again. 2 unless given. */
  readonly retries?: number | undefined
  /** How many of one reply's tool calls run at once. 1 unless given, which keeps them in the model's order. */
  readonly concurrency?: number | "unbounded" | undefined
  /** Whether the model has the tool `ask_user`. On unless turned off. */
  readonly askUser?: boolean | undefined
  /**
   * How long `ask_user` and a request for approval wait for their answer; for ever unless given. After that the tool
   * is not run, and the model is told and goes on. It cannot be combined with `onCrash: "fail"`.
   */
  readonly questionTimeout?: Duration.Input | undefined
  /** Whether tool calls and their results are an artifact, which the caller can read. On unless turned off. */
  readonly trace?: boolean | undefined
  /**
   * Unless given, a turn resumes, but fails rather than repeat a tool call that the crash cut short, if the tool is
   * not annotated as `Readonly` or `Idempotent`. `resume` repeats any such call; `fail` never resumes.
   */
  readonly onCrash?: AgentDescription["onCrash"]
}

const callsIn = (reply: Reply): Array<ToolCall> =>
  partsOf(reply).flatMap((part) =>
    part.type === "tool-call" && !part.providerExecuted
      ? { id: part.id, tool: part.name, arguments: asJson(part.params) }
      : []
  )

const hasTrace = ({ artifacts = [] }: Task) =>
  artifacts.some((one) => one.artifactId.startsWith(artifactId("tool-trace", 1)))

const conversationOf = Effect.fnUntraced(function* (turn: Turn, { system, earlierTasks = 20 }: LoopOptions) {
  const content = typeof system === "function" ? system(turn) : system
  const messages: Array<Prompt.Message> = content ? [Prompt.systemMessage({ content })] : []
  for (const task of earlierTasks > 0 ? yield* turn.earlierTasks(earlierTasks) : []) {
    const recall = recallFrom(hasTrace(task) ? yield* recordedReplies(turn, task.id) : [])
    messages.push(...messagesOfEarlier(task, recall))
  }
  const replies = turn.previousState === undefined ? [] : [...(yield* recordedReplies(turn, turn.taskId))]
  messages.push(...messagesOf(turn.task, recallFrom(replies)))
  return { messages, replies }
})

/** What a turn's exchanges share. `messages` and `replies` grow as they go. */
interface Session<R> extends Omit<ToolContext<R>, "traceId"> {
  readonly options: LoopOptions
  readonly messages: Array<Prompt.Message>
  /** The model's, in this task. */
  readonly replies: Array<Reply>
}

/** What the model does about one message of the user's. A turn has several if its questions have a deadline. */
interface Exchange {
  /** Among the task's. */
  readonly number: number
  /** Keeps the names of its steps apart from those of the turn's earlier exchanges. */
  readonly stepPrefix: string
  /** Missing if the user did not answer in time. */
  readonly message: Message | undefined
  /** The calls that the message gives a verdict on. */
  readonly held: ReadonlyArray<ToolCall>
}

const tooLate = refusal("The user did not answer in time, so this call was not made.")

const textsIn = (reply: Reply) => partsOf(reply).flatMap((part) => (part.type === "text" ? part.text : []))

/** Gives what is to be asked, if the model is not done. */
const runExchange = Effect.fnUntraced(function* <R>(
  session: Session<R>,
  { number, stepPrefix, message, held }: Exchange
) {
  const { turn, tools, options, messages, replies } = session
  const { maxModelCalls = 10, retries = 2, concurrency = 1 } = options
  const definitions = [...tools.values()].map(({ definition }) => definition)
  const traceId = options.trace === false ? undefined : artifactId("tool-trace", number)
  const context: ToolContext<R> = { ...session, traceId }
  const answer = new Answer(turn, artifactId("answer", number))

  // A step is named by its place in the recorded reply, which is the same in every attempt.
  const callTools = (round: number, calls: ReadonlyArray<ToolCall>, chosen = calls) =>
    Effect.forEach(
      chosen,
      (call) => callTool(context, call, `${stepPrefix}tool-${round}.${calls.indexOf(call) + 1}`),
      { concurrency }
    )
  const refuse = (calls: ReadonlyArray<ToolCall>, why: Outcome) =>
    Effect.forEach(calls, (call) => report(context, call, why))

  const callsAndResults = (calls: ReadonlyArray<ToolCall>, content: ReadonlyArray<Prompt.ToolResultPart>) =>
    calls.length === 0 ? [] : [recallFrom(replies)(calls), Prompt.toolMessage({ content })]

  // A rule may judge otherwise when the turn runs again, days later, and must not then let a refused call through.
  const sort = (round: number, calls: ReadonlyArray<ToolCall>) => {
    const needed = approvalsNeeded(tools, calls, messages)
    const mayChange = (call: ToolCall) =>
      options.questionTimeout !== undefined ||
      typeof tools.get(call.tool)?.definition.needsApproval === "function"
    const recorded = calls.some(mayChange) ? turn.step(`${stepPrefix}approval-${round}`, needed) : needed
    return Effect.map(recorded, (verdicts) => triage(tools, calls, verdicts))
  }

  const garbled = message?.parts.find(
    ({ raw, mediaType }) => raw && isGarbled(Buffer.from(raw, "base64"), mediaType)
  )
  if (garbled) {
    const advice = "Save it as UTF-8, or give its charset in its media type."
    return yield* turn.fail(`${garbled.filename ?? "A file"} is not UTF-8 text. ${advice}`, "invalid-request")
  }

  const denial = message ? refusal("The user did not allow this call.") : tooLate
  messages.push(
    ...callsAndResults(held, yield* message && approves(message) ? callTools(0, held) : refuse(held, denial))
  )

  for (let round = 1; round <= maxModelCalls; round++) {
    const call = callModel(messages, definitions, answer, retries)
    const reply = yield* turn.step(`${stepPrefix}model-${round}`, call, Reply)
    replies.push(reply)
    if (reply.wrote) answer.endParagraph()
    if (reply.finish === "content-filter") return yield* turn.reject("The model declined to answer.")
    if (reply.finish === "length")
      return yield* turn.fail("The model reached its limit of tokens.", "budget-exhausted")

    const calls = callsIn(reply)
    if (calls.length === 0 && reply.finish !== "pause") return yield* Effect.as(answer.close, undefined)
    const sorted = yield* sort(round, calls)
    const { ready, question } = sorted
    // After a silence nothing more is asked: a late yes to the first question would approve the second.
    const asks = question.length > 0 && message !== undefined
    // Tools are not run for a result that no model call would be left to read.
    if (round === maxModelCalls && !asks) break
    const content = yield* callTools(round, calls, ready)
    if (asks) {
      messages.push(
        ...callsAndResults(ready, content),
        ...assistantSays([textsIn(reply).join(""), question[0]?.text])
      )
      return yield* Effect.as(answer.close, sorted)
    }
    const unasked = calls.filter((one) => !ready.includes(one))
    content.push(...(yield* refuse(unasked, tooLate)))
    messages.push(...reply.said.content, ...(content.length > 0 ? [Prompt.toolMessage({ content })] : []))
  }
  return yield* turn.fail(`The model had no answer after ${maxModelCalls} calls.`, "budget-exhausted")
})

export const runLoop = Effect.fnUntraced(function* <R>(
  turn: Turn,
  given: ReadonlyArray<RunnableTool<R>>,
  options: LoopOptions
) {
  const offered = options.askUser === false ? given : [askUser, ...given]
  const tools = new Map(
    offered.map((tool): [string, RunnableTool<R>] => [String(tool.definition.name), tool])
  )
  const { messages, replies } = yield* conversationOf(turn, options)
  const session: Session<R> = {
    turn,
    tools,
    options,
    messages,
    replies,
    repeatsCalls: options.onCrash === "resume"
  }
  const timeout = options.questionTimeout

  let number = turn.task.history?.filter(isUsers).length ?? 1
  let asked = yield* runExchange(session, {
    number,
    stepPrefix: "",
    message: turn.message,
    held: heldCalls(turn)
  })
  while (asked) {
    if (timeout === undefined) return yield* turn.ask(asked.question)
    const answer = turn.question("user", asked.question, { timeout })
    const message = yield* Effect.catchTag(answer, "TimedOut", () => Effect.undefined)
    messages.push(userSays(message))
    number++
    asked = yield* runExchange(session, { number, stepPrefix: `${number}/`, message, held: asked.held })
  }
})
