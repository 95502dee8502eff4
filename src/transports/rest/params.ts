/** An operation's parameters, gathered from a REST request's path, query and body (A2A 1.0 §11.5). */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { Reservation } from "../../application/memory-budget.ts"
import { invalidField, InvalidRequest } from "../../domain/protocol/errors.ts"
import { parseJson } from "../gateway/bounds.ts"
import type { BodyLimits } from "../gateway/receive.ts"
import { readText } from "../http/server/body.ts"
import type { Failure, HttpRequest } from "../http/server/exchange.ts"

type Fields = Record<string, unknown>

/** ProtoJSON reads an integer from text, but neither a boolean nor an enum's number. */
const typed = (name: string, text: string) => {
  if (/^include_?artifacts$/i.test(name) && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true"
  return name === "status" && /^\d+$/.test(text) ? Number(text) : text
}

const fromQuery = (query: string): Fields =>
  Object.fromEntries(
    [...new URLSearchParams(query)]
      .filter(([, text]) => text !== "")
      .map(([name, text]) => [name, typed(name, text)])
  )

const fromBody = (text: string): Result.Result<Fields, Failure> =>
  Result.flatMap(parseJson(text.trimStart() || "{}"), (body) =>
    Predicate.isObject(body)
      ? Result.succeed(body)
      : Result.fail(new InvalidRequest({ message: "Expected a JSON object" }))
  )

export const decodeSegment = (name: string, segment: string) =>
  Result.try({
    try: () => decodeURIComponent(segment),
    catch: () => invalidField(name, "Expected percent-encoded UTF-8 in the path")
  })

/** The path wins over the rest. */
const withPath = (fields: Fields, path: Readonly<Record<string, string>>): Result.Result<Fields, Failure> => {
  for (const [name, segment] of Object.entries(path)) {
    const decoded = decodeSegment(name, segment)
    if (Result.isFailure(decoded)) return Result.fail(decoded.failure)
    fields[name] = decoded.success
  }
  return Result.succeed(fields)
}

export const readParams = (
  request: HttpRequest,
  path: Readonly<Record<string, string>>,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<Fields, Failure> =>
  request.method === "POST"
    ? Effect.flatMap(readText(request, limits, reservation), (text) =>
        Effect.fromResult(Result.flatMap(fromBody(text), (fields) => withPath(fields, path)))
      )
    : Effect.fromResult(withPath(fromQuery(request.query), path))
