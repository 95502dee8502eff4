/** Where this node's agent is reached from outside, which is how its callback URLs begin. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { waitAtMost } from "../support/interruption.ts"
import type { NodeOptions } from "./settings.ts"

/** How long a turn that wants a callback URL waits for a server to say where it listens. */
const listenMillis = 10_000

export interface Address {
  /** With a slash at its end. */
  readonly current: () => string | undefined
  /** The same, once a server has had its say: turns are claimed before the port is taken. */
  readonly settled: Effect.Effect<string | undefined>
  /** A server says where it is reached, or that it cannot tell. The first URL counts, and `publicUrl` before any. */
  readonly announce: (url: string | undefined) => void
}

export const makeAddress = ({ publicUrl, role }: NodeOptions): Address => {
  let known: string | undefined
  const announced = Latch.makeUnsafe()
  const current = () => known
  const announce = (url: string | undefined) => {
    known ??= url?.replace(/\/?$/, "/")
    announced.openUnsafe()
  }
  if (publicUrl !== undefined || role === "worker") announce(publicUrl)
  return { current, announce, settled: Effect.map(waitAtMost(listenMillis, announced.await), current) }
}
