/** Tools as the loop sees them, wherever they come from, and one call of a tool as a step. */
import * as AiError from "effect/ai/AiError"
import * as Prompt from "effect/ai/Prompt"
import * as Tool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { dataPart } from "../../../domain/protocol/content.ts"
import { type Turn, TurnFailure } from "../../../ports/agent/turn.ts"
import { meaningOf } from "./failures.ts"
import { resultPart, type ToolCall } from "./trace.ts"

/** What the model is told of a call, and what the call's step records. */
export const Outcome = Schema.Struct({
  failed: Schema.Boolean,
  result: Schema.Json,
  /** Takes the place of `result` for a model that can read it. */
  modelOutput: Schema.optional(Schema.Array(Prompt.ToolModelOutputPart))
})
export type Outcome = typeof Outcome.Type

export interface RunnableTool<R> {
  readonly definition: Tool.Any
  /** Fails only where the task cannot go on. */
  readonly run: (call: ToolCall) => Effect.Effect<Outcome, TurnFailure, R>
}

export const refusal = (result: Schema.Json): Outcome => ({ failed: true, result })

export const outcomeOf = (
  modelOutput: ReadonlyArray<Prompt.ToolModelOutputPart>,
  failed = false
): Outcome => ({
  failed,
  result: Prompt.toolModelOutputToText(modelOutput),
  modelOutput: modelOutput.some(({ type }) => type === "file") ? modelOutput : undefined
})

export const asJson = Schema.decodeUnknownSync(Schema.Json)

// A handler may call a model itself, and the trace must not quote that provider either.
const safeMessageOf = (error: AiError.AiError) =>
  error.reason._tag === "ToolParameterValidationError" ? error.reason.message : meaningOf(error)[1]

const failedWith = (definition: Tool.Any, error: unknown) => {
  if (error instanceof TurnFailure) return Effect.fail(error)
  if (AiError.isAiError(error)) return Effect.succeed(refusal(safeMessageOf(error)))
  return Schema.encodeUnknownEffect(Schema.toCodecJson(definition.failureSchema))(error).pipe(
    Effect.mapBoth({ onSuccess: refusal, onFailure: () => error }),
    Effect.orDie
  )
}

export const runnableTools = ({ tools, handle }: Toolkit.WithHandler<Record<string, Tool.Any>>) =>
  Object.entries(tools).map(([name, definition]): RunnableTool<unknown> => ({
    definition,
    run: (call) =>
      Stream.runLast(Stream.unwrap(handle(name, call.arguments, call.id))).pipe(
        Effect.map(Option.getOrThrow),
        Effect.matchEffect({
          onFailure: (error) => failedWith(definition, error),
          onSuccess: ({ isFailure, result, encodedResult, modelOutput }) =>
            isFailure
              ? failedWith(definition, result)
              : Effect.succeed(
                  modelOutput ? outcomeOf(modelOutput) : { failed: false, result: asJson(encodedResult) }
                )
        })
      )
  }))

export interface ToolContext<R> {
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
  { turn, traceId }: ToolContext<R>,
  call: ToolCall,
  { modelOutput, ...outcome }: Outcome
) => {
  const entry = { ...call, ...outcome }
  return Effect.as(
    traceId === undefined ? Effect.void : turn.append(traceId, dataPart(entry)),
    resultPart(entry, modelOutput)
  )
}

export const callTool = Effect.fnUntraced(function* <R>(
  context: ToolContext<R>,
  call: ToolCall,
  name: string
) {
  const { turn, tools, repeatsCalls } = context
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
  return yield* report(context, call, yield* turn.step(name, run, Outcome))
})
