/** The reading side of a connection. It stops reading while a message waits for memory, or the client for its answers. */
import type { Duplex } from "node:stream"
import type { WebSocket } from "@effect/platform-node/NodeWS"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import { freeBytes, type Reservation } from "../../application/memory-budget.ts"
import type { Limits } from "../../domain/limits.ts"
import { type A2AError, InvalidRequest } from "../../domain/protocol/errors.ts"
import { weighRequest } from "../gateway/bounds.ts"
import { closeCodes } from "./protocol.ts"

export interface InboxOptions {
  readonly ws: WebSocket
  readonly socket: Duplex
  readonly limits: Limits
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
  readonly reserve: () => Reservation
  readonly isBackedUp: () => boolean
  /** Gets the messages in order, each with its memory reserved. */
  readonly receive: (text: string, reservation: Reservation) => void
  readonly close: (code: number, error: A2AError) => void
}

/** The header of a short frame from a client. */
const frameBytes = 6

export const openInbox = ({
  ws,
  socket,
  limits,
  fork,
  reserve,
  isBackedUp,
  receive,
  close
}: InboxOptions) => {
  /** The message that is arriving. `ws` does not tell its length, so it reserves twice what has come. */
  let arriving: Reservation | undefined
  let arrived = 0
  let reserved = freeBytes
  let hasEnded = false
  const backlog: Array<{
    readonly text: string
    readonly weight: number
    readonly reservation: Reservation
  }> = []
  const waits = new Map<Reservation, Fiber.Fiber<void>>()

  const resume = () => {
    if (waits.size === 0 && ws.isPaused && !isBackedUp()) ws.resume()
  }

  const waitFor = (reservation: Reservation, bytes: number, then: () => void) => {
    ws.pause()
    const waiting = Effect.match(Effect.tap(reservation.hold("request", bytes), Effect.yieldNow), {
      onFailure: (error) => close(closeCodes.tryAgainLater, error),
      onSuccess: () => {
        waits.delete(reservation)
        then()
        resume()
      }
    })
    waits.set(reservation, fork(waiting))
  }

  const passOn = () => {
    for (let next = backlog[0]; next && !waits.has(next.reservation); next = backlog[0]) {
      if (!next.reservation.tryHold("request", next.weight))
        return waitFor(next.reservation, next.weight, passOn)
      backlog.shift()
      receive(next.text, next.reservation)
    }
  }

  // `ws` has seen each chunk before this does, and has told of the messages that it ends.
  socket.on("data", ({ length }: Buffer) => {
    arrived = hasEnded ? 0 : arrived + length
    hasEnded = false
    if (arrived <= reserved || ws.readyState !== ws.OPEN) return
    const reservation = (arriving ??= reserve())
    if (waits.has(reservation)) return
    reserved = Math.min(2 * arrived, limits.requestBytes)
    if (reservation.tryHold("request", reserved)) reservation.awaitPeer("request")
    else
      waitFor(reservation, reserved, () =>
        reservation === arriving ? reservation.awaitPeer("request") : passOn()
      )
    if (reserved === limits.requestBytes) reserved = Infinity
  })
  const discount = ({ length }: Buffer) => (arrived -= length + frameBytes)
  ws.on("ping", discount).on("pong", discount)
  socket.on("drain", resume)

  ws.on("message", (data: Buffer, isBinary) => {
    if (ws.readyState !== ws.OPEN) return
    if (isBinary)
      return close(closeCodes.binaryMessage, new InvalidRequest({ message: "Expected text messages" }))
    const text = data.toString()
    const weight = weighRequest(text, limits)
    // Its id is not known without parsing it, so it ends the connection, as one that is too long does.
    if (Result.isFailure(weight)) return close(closeCodes.tooLarge, weight.failure)
    backlog.push({ text, weight: weight.success, reservation: arriving ?? reserve() })
    arriving = undefined
    reserved = freeBytes
    hasEnded = true
    if (isBackedUp()) ws.pause()
    passOn()
  })

  ws.on("close", () => {
    for (const wait of waits.values()) wait.interruptUnsafe()
    for (const { reservation } of backlog.splice(0)) reservation.release()
    arriving?.release()
  })
}
