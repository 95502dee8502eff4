/** What one caller may take of a node. Anonymous callers are told apart by their address. */
import * as Effect from "effect/Effect"
import type { Limits } from "../../domain/limits.ts"
import { RateLimited } from "../../domain/protocol/errors.ts"
import type { Interceptor, Invocation } from "../operations/interceptors.ts"

/** An address cannot be taken for a subject, since no subject holds a NUL. */
export const quotaKey = (subject: string, peer = "") => subject || `\0${peer}`

/**
 * A token bucket for each caller, holding one second's requests. Effect's `RateLimiter` would not do: when the clock
 * is set back, it refills nothing until the clock has caught up.
 */
export class RateLimit {
  readonly #perSecond: number
  readonly #burst: number
  readonly #buckets = new Map<string, { tokens: number; at: number }>()
  #sweptAt = 0

  constructor(perSecond: number) {
    this.#perSecond = perSecond
    this.#burst = Math.max(1, perSecond)
  }

  get callers() {
    return this.#buckets.size
  }

  /** Takes a token, or says when there will be one. */
  take(key: string, now: number): RateLimited | undefined {
    if (this.#perSecond === Infinity) return undefined
    if (Math.abs(now - this.#sweptAt) >= 1000) this.#sweep(now)
    let bucket = this.#buckets.get(key)
    if (bucket === undefined) this.#buckets.set(key, (bucket = { tokens: this.#burst, at: now }))
    bucket.tokens = this.#tokensOf(bucket, now)
    bucket.at = now
    if (bucket.tokens >= 1) {
      bucket.tokens--
      return undefined
    }
    return new RateLimited({
      message: `Too many requests: the limit is ${this.#perSecond} a second`,
      retryAfterSeconds: (1 - bucket.tokens) / this.#perSecond
    })
  }

  // The clock may have been set back.
  #tokensOf({ tokens, at }: { readonly tokens: number; readonly at: number }, now: number) {
    return Math.min(this.#burst, tokens + (Math.max(0, now - at) * this.#perSecond) / 1000)
  }

  // A full bucket is the same as none, so the table holds only those who have called just now.
  #sweep(now: number) {
    this.#sweptAt = now
    for (const [key, bucket] of this.#buckets) {
      if (this.#tokensOf(bucket, now) === this.#burst) this.#buckets.delete(key)
    }
  }
}

/** Limits the open streams of each caller. The app's own count towards `total`, and are never refused. */
export const limitingStreams = ({
  streamsPerCaller
}: Limits): { readonly interceptor: Interceptor; readonly total: () => number } => {
  const open = new Map<string | undefined, number>()
  let total = 0

  const add = (key: string | undefined, change: number) => {
    total += change
    const count = (open.get(key) ?? 0) + change
    if (count === 0) open.delete(key)
    else open.set(key, count)
  }

  const hold = ({ binding, caller, peer }: Invocation) => {
    const key = binding === "in-process" ? undefined : quotaKey(caller.subject, peer)
    const take = Effect.suspend(() =>
      key !== undefined && (open.get(key) ?? 0) >= streamsPerCaller
        ? new RateLimited({ message: `Too many open streams: the limit is ${streamsPerCaller}` })
        : Effect.succeed(add(key, 1))
    )
    return Effect.acquireRelease(take, () => Effect.sync(() => add(key, -1)))
  }

  const interceptor: Interceptor = {
    SendStreamingMessage: (request, call, next) => Effect.flatMap(hold(call), () => next(request, call)),
    SubscribeToTask: (request, call, next) => Effect.flatMap(hold(call), () => next(request, call))
  }
  return { interceptor, total: () => total }
}
