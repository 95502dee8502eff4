/** Ends a connection that never signs in, whose credentials lapse, whose peer is gone, or that is not used. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Unauthenticated, Unavailable } from "../../domain/protocol/errors.ts"
import type { Connection, ConnectionOptions } from "./connection.ts"
import { closeCodes } from "./protocol.ts"

export interface Timing {
  /** Between pings, and between checks of the credentials behind open streams. 15 seconds unless given. */
  readonly keepAlive?: Duration.Input | undefined
  /** How long a connection that came without credentials has to sign in. 10 seconds unless given. */
  readonly signIn?: Duration.Input | undefined
  /** How long a connection with nothing in flight stays open. 5 minutes unless given. */
  readonly idle?: Duration.Input | undefined
}

/** Enough for any token, and far less than a stranger could make the server hold in one message. */
const bytesBeforeSignIn = 64 * 1024

export const upkeep = (
  { close, verify, isBusy }: Connection,
  { ws, socket, identity }: ConnectionOptions,
  { keepAlive = "15 seconds", signIn = "10 seconds", idle = "5 minutes" }: Timing
): Effect.Effect<void> => {
  const closeUnauthenticated = () =>
    close(closeCodes.authentication, new Unauthenticated({ message: "Not signed in" }))
  const idleBeats = Duration.toMillis(idle) / Duration.toMillis(keepAlive)
  let silent = 0
  let unused = 0
  let received = 0

  ws.on("message", () => (unused = 0))
  socket.on("data", ({ length }: Buffer) => {
    silent = 0
    if (identity.isSignedIn || (received += length) <= bytesBeforeSignIn) return
    closeUnauthenticated()
    ws.pause()
  })

  const beat = Effect.suspend(() => {
    // A ping would queue behind what a slow reader has yet to take; there TCP finds out whether it is gone.
    if (socket.writableNeedDrain || ws.isPaused) silent = 0
    else if (++silent > 2) ws.terminate()
    else ws.ping()
    if (isBusy()) unused = 0
    else if (++unused > idleBeats) close(closeCodes.normal, new Unavailable({ message: "Idle" }))
    return isBusy() && identity.isSignedIn ? Effect.ignore(verify) : Effect.void
  })

  const beating = Effect.forever(Effect.delay(beat, keepAlive))
  const deadline = Effect.sync(() => {
    if (!identity.isSignedIn) closeUnauthenticated()
  })
  return identity.isSignedIn
    ? beating
    : Effect.all([beating, Effect.delay(deadline, signIn)], { concurrency: 2, discard: true })
}
