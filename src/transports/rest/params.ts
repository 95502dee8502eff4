/** An operation's parameters, gathered from a REST request's path, query and body (A2A 1.0 §11.5). */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Reservation } from "../../application/memory-budget.ts"
import { InvalidRequest } from "../../domain/protocol/errors.ts"
import { parseJson } from "../gateway/bounds.ts"
import type { BodyLimits } from "../gateway/receive.ts"
import { readText } from "../http/server/body.ts"
import { decodeSegment, type HttpRequest } from "../http/server/exchange.ts"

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

const fromBody = (text: string) =>
  Effect.filterOrFail(
    Effect.fromResult(parseJson(text.trimStart() || "{}")),
    Predicate.isObject,
    () => new InvalidRequest({ message: "Expected a JSON object" })
  )

/** The path wins over the rest. */
export const readParams = Effect.fnUntraced(function* (
  request: HttpRequest,
  path: Readonly<Record<string, string>>,
  limits: BodyLimits,
  reservation: Reservation
) {
  const fields =
    request.method === "POST"
      ? yield* fromBody(yield* readText(request, limits, reservation))
      : fromQuery(request.query)
  for (const [name, segment] of Object.entries(path))
    fields[name] = yield* Effect.fromResult(decodeSegment(name, segment))
  return fields
})
