/** The writing side of a connection. */
import type { Duplex } from "node:stream"
import type { WebSocket } from "@effect/platform-node/NodeWS"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"

export const makeOutbox = (ws: WebSocket, socket: Duplex) => {
  const drained = Latch.makeUnsafe()
  socket.on("drain", () => {
    ws.resume()
    drained.openUnsafe()
  })
  const uncork = () => socket.uncork()

  /** Whatever is sent in one tick, such as all the answers to one group commit, leaves in one write. */
  const send = (text: string) => {
    if (socket.writableCorked === 0) {
      socket.cork()
      process.nextTick(uncork)
    }
    ws.send(text)
  }

  /** Streams take turns at a full socket: each sends one message and then waits for it to drain. */
  const sendEach = <A>(items: ReadonlyArray<A>, write: (item: A) => string): Effect.Effect<void> => {
    const pending = items.values()
    const proceed: Effect.Effect<void> = Effect.suspend(() => {
      for (const item of pending) {
        send(write(item))
        if (socket.writableNeedDrain) {
          drained.closeUnsafe()
          return Effect.andThen(drained.await, proceed)
        }
      }
      return Effect.void
    })
    return proceed
  }

  return { send, sendEach }
}
