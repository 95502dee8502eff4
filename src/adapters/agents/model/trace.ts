/** The artifacts of a turn. Later turns read them back, as the model's memory of what it said and did. */
import * as Prompt from "effect/ai/Prompt"
import * as Schema from "effect/Schema"
import type { Part } from "../../../domain/protocol/index.ts"

/** Each exchange of a task, which a message of the user's begins, has artifacts of its own. They count from 1. */
export const artifactId = (name: "answer" | "tool-trace", exchange: number) =>
  exchange === 1 ? name : `${name}-${exchange}`

export const ToolCall = Schema.Struct({ id: Schema.String, tool: Schema.String, arguments: Schema.Json })
export type ToolCall = typeof ToolCall.Type

/** One call of a tool, with its result. */
export const TraceEntry = Schema.Struct({ ...ToolCall.fields, failed: Schema.Boolean, result: Schema.Json })
export type TraceEntry = typeof TraceEntry.Type

/** The data parts that are values of `schema`. */
export const dataIn = <A>(schema: Schema.Codec<A>, parts: ReadonlyArray<Part> = []): Array<A> =>
  parts.map(({ data }): unknown => data).filter(Schema.is(schema))

export const callPart = ({ id, tool, arguments: params }: ToolCall) =>
  Prompt.toolCallPart({ id, name: tool, params, providerExecuted: false })

export const resultPart = (
  { id, tool, failed, result }: TraceEntry,
  modelOutput?: ReadonlyArray<Prompt.ToolModelOutputPart>
) =>
  Prompt.toolResultPart({ id, name: tool, isFailure: failed, result, modelOutput, providerExecuted: false })
