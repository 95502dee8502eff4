/** A request's body as JSON text. */
import * as Effect from "effect/Effect"
import { ContentTypeNotSupported, InvalidRequest, ParseError } from "../../../domain/protocol/errors.ts"
import { tooLarge, tooLate } from "../../gateway/bounds.ts"
import { type BodyLimits, type Failure, type HttpRequest, Refusal } from "./exchange.ts"

export const tooSlow = (limits: BodyLimits) => new Refusal({ status: 408, error: tooLate(limits) })

export const cutShort = () => new InvalidRequest({ message: "The request's body was cut short" })

const unsupported = (message: string) =>
  Effect.fail(new Refusal({ status: 415, error: new ContentTypeNotSupported({ message }) }))

// A page can post any other type to another origin without asking first.
const jsonType = /^application\/(a2a\+)?json\s*(;|$)/i
const notJson = () => unsupported("Content-Type must be application/json or application/a2a+json")

/** Drops a byte order mark, and refuses what a lenient decoder would quietly replace. */
const utf8 = new TextDecoder("utf-8", { fatal: true })

/** Only an empty body may come without a `Content-Type`. */
export const readText = (request: HttpRequest, limits: BodyLimits): Effect.Effect<string, Failure> => {
  const { "content-type": type, "content-length": length, "content-encoding": encoding } = request.headers
  if (type !== undefined && !jsonType.test(type)) return notJson()
  if (Number(length) > limits.requestBytes) return Effect.fail(tooLarge(limits))
  return Effect.flatMap(request.readBody(limits), (bytes): Effect.Effect<string, Failure> => {
    if (type === undefined && bytes.length > 0) return notJson()
    try {
      return Effect.succeed(utf8.decode(bytes))
    } catch {
      return encoding
        ? unsupported("Content-Encoding is not supported: send the JSON as it is")
        : Effect.fail(new ParseError({ message: "The request is not UTF-8 text" }))
    }
  })
}
