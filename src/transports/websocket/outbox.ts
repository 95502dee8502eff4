/** The writing side of a connection. However slow its reader, it buffers about one message. */
import type { Duplex } from "node:stream"
import type { WebSocket } from "@effect/platform-node/NodeWS"
import * as Effect from "effect/Effect"
import { endOfPiece } from "../../support/text.ts"
import { pieceLength } from "../gateway/bounds.ts"

export interface Outbox {
  readonly isFull: () => boolean
  /** Calls take turns at a full socket, so a busy stream starves no other. */
  readonly room: Effect.Effect<void>
  readonly send: (text: string) => void
  /** Serialises each item only when there is room for it, and ends when the last is in the socket. */
  readonly sendEach: <A>(items: ReadonlyArray<A>, write: (item: A) => string) => Effect.Effect<void>
  /** Calls `then` once all that has been sent so far is in the socket, or never will be. */
  readonly afterSent: (then: () => void) => void
  /** Puts all that is left into the socket, full or not. */
  readonly flush: () => void
}

export const makeOutbox = (ws: WebSocket, socket: Duplex): Outbox => {
  /** A long message that is going out in fragments, and what has to wait behind it. */
  const unsent: Array<string | (() => void)> = []
  let start = 0
  const waiting = new Set<() => void>()

  const isFull = () => socket.writableNeedDrain || unsent.length > 0

  const writeUnsent = (isForced: boolean) => {
    for (let next = unsent[0]; next !== undefined; next = unsent[0]) {
      if (typeof next !== "string") {
        unsent.shift()
        next()
        continue
      }
      if (socket.writableNeedDrain && !isForced) return
      const piece = next.slice(start, (start = endOfPiece(next, start, pieceLength)))
      const fin = start === next.length
      if (fin) {
        unsent.shift()
        start = 0
      }
      if (ws.readyState === ws.OPEN) ws.send(piece, { fin })
    }
  }

  const wakeWaiting = () => {
    for (const wake of waiting) {
      if (isFull()) break
      waiting.delete(wake)
      wake()
    }
  }

  socket.on("drain", () => {
    writeUnsent(false)
    wakeWaiting()
  })
  ws.on("close", () => writeUnsent(true))

  const nextTurn = Effect.callback<void>((resume) => {
    const wake = () => resume(Effect.void)
    waiting.add(wake)
    return Effect.sync(() => waiting.delete(wake))
  })

  const uncork = () => socket.uncork()

  /** Whatever is sent in one tick, such as all the answers to one group commit, leaves in one write. */
  const send = (text: string) => {
    if (socket.writableCorked === 0) {
      socket.cork()
      process.nextTick(uncork)
    }
    if (unsent.length === 0 && text.length <= pieceLength) return ws.send(text)
    if (unsent.push(text) === 1) writeUnsent(ws.readyState !== ws.OPEN)
  }

  const afterSent = (then: () => void) => (unsent.length === 0 ? then() : void unsent.push(then))

  const allSent = Effect.callback<void>((resume) => afterSent(() => resume(Effect.void)))

  const sendEach = Effect.fnUntraced(function* <A>(items: ReadonlyArray<A>, write: (item: A) => string) {
    for (const item of items) {
      if (isFull()) yield* nextTurn
      send(write(item))
    }
    if (unsent.length > 0) yield* allSent
  })

  const room = Effect.suspend(() => (isFull() ? nextTurn : Effect.void))

  return { isFull, room, send, sendEach, afterSent, flush: () => writeUnsent(true) }
}
