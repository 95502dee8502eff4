/**
 * Reads what an agent answered, for every binding. A valid result is taken as it is. Any other is normalised first:
 * rewritten wherever its meaning is plain, and rid of what is unknown, or flawed and not needed. The schemas then
 * name the field of whatever is still wrong. A server reads nothing this way.
 */
import * as Result from "effect/Result"
import type { OperationName, ResponseOf } from "../../../domain/protocol/operations.ts"
import type { InvalidParams } from "../../../domain/protocol/errors.ts"
import type { StreamResponse } from "../../../domain/protocol/index.ts"
import { protoInt } from "../../../domain/protocol/protojson.ts"
import { operations } from "../../gateway/operations.ts"
import type { Dialect } from "../../v03/index.ts"
import type { Rewrite } from "../../v03/loose.ts"
import type { Form } from "../../v03/names.ts"
import { normalizeCard } from "./card.ts"
import { ifValid, items, struct, text } from "./rules.ts"
import { taskRewrites } from "./task.ts"

const count = ifValid(protoInt(0))

const normalizersOf = (form: Form) => {
  const { task, event } = taskRewrites(form)
  const page = struct((fields) => ({
    tasks: items(task)(fields.tasks),
    nextPageToken: text(fields.nextPageToken),
    pageSize: count(fields.pageSize),
    totalSize: count(fields.totalSize)
  }))
  const results: Partial<Record<OperationName, Rewrite>> = {
    SendMessage: event,
    SendStreamingMessage: event,
    SubscribeToTask: event,
    GetTask: task,
    CancelTask: task,
    ListTasks: (input) => page(Array.isArray(input) ? { tasks: input, totalSize: input.length } : input),
    GetExtendedAgentCard: normalizeCard
  }
  return { event, results }
}

const normalizers = { schema: normalizersOf("schema"), proto: normalizersOf("proto") }

export const readResult = <Name extends OperationName>(
  operation: Name,
  dialect: Dialect,
  result: unknown
): Result.Result<ResponseOf<Name>, InvalidParams> => {
  const { decodeResponse } = operations[operation]
  return Result.orElse(decodeResponse(dialect.readResponse(operation, result)), (flaw) => {
    const normalized = normalizers[dialect.form].results[operation]?.(result)
    return normalized === undefined ? Result.fail(flaw) : decodeResponse(normalized)
  })
}

/** One item of a stream. It is `undefined` for a kind of event that this client does not know, which is skipped. */
export const readEvent = (
  dialect: Dialect,
  item: unknown
): Result.Result<StreamResponse | undefined, InvalidParams> =>
  Result.orElse(readResult("SubscribeToTask", dialect, item), (flaw) =>
    normalizers[dialect.form].event(item) === undefined ? Result.succeed(undefined) : Result.fail(flaw)
  )
