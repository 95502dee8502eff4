/** The writing side of a connection. However slow its reader, it buffers about one message. */
import type { Duplex } from "node:stream"
import type { WebSocket } from "@effect/platform-node/NodeWS"
import * as Effect from "effect/Effect"

export const makeOutbox = (ws: WebSocket, socket: Duplex) => {
  const waiting = new Set<() => void>()
  socket.on("drain", () => {
    ws.resume()
    for (const wake of waiting) {
      if (socket.writableNeedDrain) break
      waiting.delete(wake)
      wake()
    }
  })

  /** Calls take turns at a full socket, so a busy stream starves no other. */
  const nextTurn = Effect.callback<void>((resume) => {
    const wake = () => resume(Effect.void)
    waiting.add(wake)
    return Effect.sync(() => waiting.delete(wake))
  })

  const room = Effect.suspend(() => (socket.writableNeedDrain ? nextTurn : Effect.void))

  const uncork = () => socket.uncork()

  /** Whatever is sent in one tick, such as all the answers to one group commit, leaves in one write. */
  const send = (text: string) => {
    if (socket.writableCorked === 0) {
      socket.cork()
      process.nextTick(uncork)
    }
    ws.send(text)
  }

  /** Serialises each item only when there is room for it. */
  const sendEach = Effect.fnUntraced(function* <A>(items: ReadonlyArray<A>, write: (item: A) => string) {
    for (const item of items) {
      if (socket.writableNeedDrain) yield* nextTurn
      send(write(item))
    }
  })

  return { room, send, sendEach }
}
