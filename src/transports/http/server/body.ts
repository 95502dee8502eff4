/** A request's body as JSON text, read within the limits and the node's memory budget. */
import * as Effect from "effect/Effect"
import type { Reservation } from "../../../application/memory-budget.ts"
import { ContentTypeNotSupported, InvalidRequest, ParseError } from "../../../domain/protocol/errors.ts"
import { tooLarge, tooLate, weighRequest } from "../../gateway/bounds.ts"
import { type BodyLimits, type Failure, type HttpRequest, type NextChunk, Refusal } from "./exchange.ts"

const tooSlow = (limits: BodyLimits) => new Refusal({ status: 408, error: tooLate(limits) })

export const cutShort = () => new InvalidRequest({ message: "The request's body was cut short" })

export const unsupported = (message: string) =>
  Effect.fail(new Refusal({ status: 415, error: new ContentTypeNotSupported({ message }) }))

// A page can post any other type to another origin without asking first.
const jsonType = /^application\/(a2a\+)?json\s*(;|$)/i
const notJson = () => unsupported("Content-Type must be application/json or application/a2a+json")

/** Drops a byte order mark, and refuses what a lenient decoder would quietly replace. */
const utf8 = new TextDecoder("utf-8", { fatal: true })

/** A body of unknown length reserves twice what has come, so that it seldom has to ask again. */
const gather = Effect.fnUntraced(function* (
  next: NextChunk,
  declared: number,
  limits: BodyLimits,
  reservation: Reservation
) {
  const chunks: Array<Uint8Array> = []
  let reserved = declared
  let length = 0
  reservation.awaitPeer("request")
  for (let chunk = yield* next; chunk; chunk = yield* next) {
    length += chunk.length
    if (length > limits.requestBytes) return yield* tooLarge(limits)
    chunks.push(chunk)
    if (length <= reserved) continue
    yield* reservation.hold("request", (reserved = Math.min(2 * length, limits.requestBytes)))
    reservation.awaitPeer("request")
  }
  return Buffer.concat(chunks, length)
})

export const readBytes = (
  request: HttpRequest,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<Uint8Array, Failure> => {
  const declared = Number(request.headers["content-length"]) || 0
  if (declared > limits.requestBytes) return Effect.fail(tooLarge(limits))
  const body = request.openBody(limits)
  if (body instanceof Uint8Array) {
    return body.length > limits.requestBytes ? Effect.fail(tooLarge(limits)) : Effect.succeed(body)
  }
  return Effect.andThen(
    reservation.hold("request", declared),
    Effect.timeoutOrElse(gather(body, declared, limits, reservation), {
      duration: limits.bodyMillis,
      orElse: () => Effect.fail(tooSlow(limits))
    })
  )
}

const decode = (bytes: Uint8Array, { headers }: HttpRequest): Effect.Effect<string, Failure> => {
  if (headers["content-type"] === undefined && bytes.length > 0) return notJson()
  try {
    return Effect.succeed(utf8.decode(bytes))
  } catch {
    return headers["content-encoding"]
      ? unsupported("Content-Encoding is not supported: send the JSON as it is")
      : Effect.fail(new ParseError({ message: "The request is not UTF-8 text" }))
  }
}

/** The text is safe to parse: its memory is reserved. Only an empty body may come without a `Content-Type`. */
export const readText = (
  request: HttpRequest,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<string, Failure> => {
  const type = request.headers["content-type"]
  if (type !== undefined && !jsonType.test(type)) return notJson()
  return readBytes(request, limits, reservation).pipe(
    Effect.flatMap((bytes) => decode(bytes, request)),
    Effect.tap((text) =>
      Effect.flatMap(Effect.fromResult(weighRequest(text, limits)), (weight) =>
        reservation.hold("request", weight)
      )
    )
  )
}
