/** Where this node's agent is reached from outside, which is how its callback URLs begin. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { InvalidSettings } from "../ports/invalid-settings.ts"
import { waitAtMost } from "../support/interruption.ts"
import type { NodeOptions } from "./settings.ts"

/** How long a turn that wants a callback URL waits for a server to say where it listens. */
const listenMillis = 10_000

const loopback = /^(localhost|.+\.localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i

/** Takes a host's name or an address, without a port. */
export const isLoopback = (host: string) => loopback.test(host)

export interface Address {
  /** With a slash at its end. */
  readonly current: () => string | undefined
  /** The same, once a server has had its say: turns are claimed before the port is taken. */
  readonly settled: Effect.Effect<string | undefined>
  /** A server says where it is reached, or that it cannot tell. The first URL counts, and `publicUrl` before any. */
  readonly announce: (url: string | undefined) => void
}

export const plainUrlRule = "an http or https URL with no credentials, query or fragment"

export const plainUrl = (given: string): URL | undefined => {
  const url = URL.parse(given)
  return url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname ? url : undefined
}

export const makeAddress = Effect.fnUntraced(function* ({
  publicUrl,
  role
}: NodeOptions): Effect.fn.Return<Address, InvalidSettings> {
  const given = publicUrl === undefined ? undefined : plainUrl(publicUrl)
  if (publicUrl !== undefined && given === undefined)
    return yield* new InvalidSettings({ message: `The public URL must be ${plainUrlRule}` })
  let known: string | undefined
  const announced = Latch.makeUnsafe()
  const current = () => known
  const announce = (url: string | undefined) => {
    known ??= url?.replace(/\/?$/, "/")
    announced.openUnsafe()
  }
  if (given || role === "worker") announce(given?.href)
  return { current, announce, settled: Effect.map(waitAtMost(listenMillis, announced.await), current) }
})
