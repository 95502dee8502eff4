/** Backoff and time limits. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { TransportError } from "../../ports/client-transport.ts"
import { type ClientError, isRetryable } from "./failures.ts"
import type { RetryOptions } from "./options.ts"

const longestBackoff = 10_000

/** An agent that asks for a longer wait than this gets no retry: the error, which says how long, goes to the caller. */
const longestRetryAfter = 60_000

export const retryAfterMillis = (error: ClientError | undefined) =>
  error && "retryAfterSeconds" in error ? (error.retryAfterSeconds ?? 0) * 1000 : 0

export const isWorthRetrying = (error: ClientError) =>
  isRetryable(error) && retryAfterMillis(error) <= longestRetryAfter

/** The wait after so many earlier waits. Jitter keeps the clients of a restarted agent from returning at once. */
export const backoff = (
  waits: number,
  error: ClientError | undefined,
  { delay = 100 }: RetryOptions = {}
) => {
  const millis = Math.min(Duration.toMillis(delay) * 2 ** Math.min(waits, 30), longestBackoff)
  return Effect.sleep(retryAfterMillis(error) + millis * (0.5 + Math.random() / 2))
}

export const withRetries = <A, E extends ClientError>(
  call: Effect.Effect<A, E>,
  options: RetryOptions | undefined
) => {
  const attempt = (retries: number): Effect.Effect<A, E> =>
    Effect.catchIf(
      call,
      (error) => retries < (options?.times ?? 3) && isWorthRetrying(error),
      (error) => Effect.andThen(backoff(retries, error, options), () => attempt(retries + 1))
    )
  return attempt(0)
}

export const within = <A, E>(call: Effect.Effect<A, E>, what: string, limit: Duration.Input | undefined) => {
  if (limit === undefined) return call
  const orElse = () => {
    const message = `${what} did not finish within ${Duration.format(Duration.fromInputUnsafe(limit))}`
    return new TransportError({ reason: "timeout", message })
  }
  return Effect.timeoutOrElse(call, { duration: limit, orElse })
}
