/** Taking in a request within the limits and the node's memory budget, whichever binding brings it. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { freeBytes, type Reservation } from "../../application/memory-budget.ts"
import type { Limits } from "../../domain/limits.ts"
import { type A2AError, ParseError } from "../../domain/protocol/errors.ts"
import { weigh, weightOf } from "../../support/json-size.ts"
import { tooLarge, weighRequest } from "./bounds.ts"

export type BodyLimits = Pick<Limits, "requestBytes" | "jsonValues" | "bodyMillis">

export interface Body<E> {
  /** Gives the next chunk, and `undefined` at the end. */
  readonly next: Effect.Effect<Uint8Array | undefined, E>
  /** The length that its sender declared, or 0. */
  readonly declared: number
  /** Missing for a body that is all here already, and so needs no timer. */
  readonly whenLate: (() => E) | undefined
}

/** A body of unknown length reserves twice what has come, so that it seldom has to ask again. */
const gather = Effect.fnUntraced(function* <E>(
  { next, declared }: Body<E>,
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
    reserved = Math.min(2 * length, limits.requestBytes)
    yield* reservation.hold("request", reserved)
    reservation.awaitPeer("request")
  }
  return Buffer.concat(chunks, length)
})

export const receiveBytes = <E>(
  body: Body<E>,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<Uint8Array, E | A2AError> => {
  const { declared, whenLate } = body
  if (declared > limits.requestBytes) return Effect.fail(tooLarge(limits))
  const gathered = gather(body, limits, reservation)
  return Effect.andThen(
    reservation.hold("request", declared),
    whenLate
      ? Effect.timeoutOrElse(gathered, { duration: limits.bodyMillis, orElse: () => Effect.fail(whenLate()) })
      : gathered
  )
}

/** Drops a byte order mark, and refuses what a lenient decoder would quietly replace. */
const utf8 = new TextDecoder("utf-8", { fatal: true })

export const decodeText = (bytes: Uint8Array): Result.Result<string, ParseError> =>
  Result.try({
    try: () => utf8.decode(bytes),
    catch: () => new ParseError({ message: "The request is not UTF-8 text" })
  })

/** Succeeds once the text is safe to parse: it is within the limit on values, and their memory is reserved. */
export const reserveJson = (
  text: string,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<void, A2AError> =>
  Effect.flatMap(Effect.fromResult(weighRequest(text, limits)), (weight) =>
    reservation.hold("request", weight)
  )

/** For a form whose values cannot be counted beforehand: it reserves the most that they can weigh, until they are built. */
export const decodeBinary = <A>(
  bytes: Uint8Array,
  decode: () => Effect.Effect<A, A2AError>,
  limits: BodyLimits,
  reservation: Reservation
): Effect.Effect<A, A2AError> => {
  const weighed = Effect.tap(Effect.suspend(decode), (request) => reservation.hold("request", weigh(request)))
  if (bytes.length <= freeBytes) return weighed
  reservation.count("request", bytes.length)
  const heaviest = weightOf(bytes.length, Math.min(bytes.length, limits.jsonValues))
  return Effect.andThen(reservation.hold("request", heaviest), weighed)
}
