/** One call of a tool, as a step and an entry in the trace. */
import * as Tool from "effect/ai/Tool"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { dataPart } from "../../../domain/protocol/content.ts"
import { type Turn, TurnFailure } from "../../../ports/agent/turn.ts"
import { Outcome, refusal, type RunnableTool } from "./tools.ts"
import { resultPart, type ToolCall } from "./trace.ts"

export interface Bench<R> {
  readonly turn: Turn
  readonly tools: ReadonlyMap<string, RunnableTool<R>>
  /** The id of the trace, if one is kept. */
  readonly traceId: string | undefined
  /** Whether any call that a crash cut short may be made again. */
  readonly repeatsCalls: boolean
}

const isRepeatable = ({ annotations }: Tool.Any) =>
  Context.get(annotations, Tool.Readonly) || Context.get(annotations, Tool.Idempotent)

/** Tells the model, and the trace, how a call came out. */
export const report = <R>(
  { turn, traceId }: Bench<R>,
  call: ToolCall,
  { modelOutput, ...outcome }: Outcome
) => {
  const entry = { ...call, ...outcome }
  return Effect.as(
    traceId === undefined ? Effect.void : turn.append(traceId, dataPart(entry)),
    resultPart(entry, modelOutput)
  )
}

export const callTool = Effect.fnUntraced(function* <R>(bench: Bench<R>, call: ToolCall, name: string) {
  const { turn, tools, repeatsCalls } = bench
  const tool = tools.get(call.tool)
  // Recorded first, so that a later attempt can tell a call that was cut short from one that was never made.
  let mayRun = tool === undefined || repeatsCalls || isRepeatable(tool.definition)
  if (!mayRun)
    yield* turn.step(
      `${name}-begun`,
      Effect.sync(() => void (mayRun = true))
    )

  const run = Effect.suspend(() => {
    if (tool === undefined) return Effect.succeed(refusal(`There is no tool named "${call.tool}".`))
    if (mayRun) return tool.run(call)
    const message = `The server stopped during a call of ${call.tool}, which may or may not have taken effect.`
    return Effect.fail(new TurnFailure({ failureClass: "transient", message }))
  })
  return yield* report(bench, call, yield* turn.step(name, run, Outcome))
})
