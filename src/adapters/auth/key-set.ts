/** A token issuer's public keys, given or fetched. A key that cannot be used is ignored (RFC 7517 §5). */
import { createPublicKey } from "node:crypto"
import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { JWTVerifyGetKey } from "jose"
import { createLocalJWKSet } from "jose/jwks/local"
import { Unavailable } from "../../domain/protocol/errors.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"
import { errorMessage } from "../../support/text.ts"

export type KeySetSource = string | { readonly keys: ReadonlyArray<object> }

export interface KeySet {
  readonly current: Effect.Effect<JWTVerifyGetKey, Unavailable>
  /** For a token whose key is not among the current ones, since the issuer may have added it. */
  readonly latest: Effect.Effect<JWTVerifyGetKey, Unavailable>
}

const keptMillis = 600_000

const keysIn = (json: unknown) =>
  Predicate.hasProperty(json, "keys") && Array.isArray(json.keys) ? json.keys.filter(Predicate.isObject) : []

const isSecret = (key: object) => "d" in key || "k" in key

const isUsable = (key: object) =>
  !isSecret(key) && Result.isSuccess(Result.try(() => createPublicKey({ key: { ...key }, format: "jwk" })))

/** Throws if no key is usable. An Ed25519 key serves both names of its algorithm, `EdDSA` and `Ed25519` (RFC 9864). */
const resolverOf = (json: unknown): JWTVerifyGetKey => {
  const keys = keysIn(json).filter(isUsable)
  if (keys.length === 0) throw new Error('Expected a set of public JWKs: { "keys": [...] }')
  return createLocalJWKSet({
    keys: keys.map((key) => (key.crv === "Ed25519" ? { ...key, alg: undefined } : key))
  })
}

const misconfigured = (why: string) => new InvalidSettings({ message: `JWT: ${why}` })

const remote = Effect.fnUntraced(function* (given: string): Effect.fn.Return<KeySet, InvalidSettings> {
  const url = URL.parse(given)
  if (url?.protocol !== "https:" || url.username || url.password)
    return yield* misconfigured("The key set's URL must be an HTTPS URL without credentials")
  const fetch = yield* FetchHttpClient.Fetch
  let known: { readonly keys: JWTVerifyGetKey; readonly at: number } | undefined

  const read = Effect.tryPromise({
    try: async (signal) => {
      const response = await fetch(url, {
        signal,
        redirect: "error",
        headers: { accept: "application/json" }
      })
      if (response.status !== 200) throw new Error(`HTTP ${response.status}`)
      return resolverOf(await response.json())
    },
    catch: errorMessage
  }).pipe(
    Effect.timeoutOrElse({ duration: "5 seconds", orElse: () => Effect.fail("No answer within 5 seconds") }),
    Effect.tap((keys) => Effect.map(Clock.currentTimeMillis, (at) => (known = { keys, at }))),
    Effect.tapError((why) => Effect.logWarning(`Cannot read the JWT issuer's keys: ${why}`)),
    Effect.mapError(() => new Unavailable({ message: "The token issuer's keys cannot be read just now" }))
  )

  // A failure is kept too, so that no caller can make us ask the issuer more often than this.
  const recent = yield* Cache.make<string, JWTVerifyGetKey, Unavailable>({
    capacity: 1,
    timeToLive: "30 seconds",
    lookup: () => read
  })
  const latest = Cache.get(recent, given)
  const current = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    known && now < known.at + keptMillis ? Effect.succeed(known.keys) : latest
  )
  return { current, latest }
})

export const makeKeySet = (source: KeySetSource): Effect.Effect<KeySet, InvalidSettings> => {
  if (typeof source === "string") return remote(source)
  if (keysIn(source).some(isSecret))
    return Effect.fail(misconfigured("Expected public JWKs, and one is private"))
  return Effect.map(
    Effect.try({ try: () => resolverOf(source), catch: (cause) => misconfigured(errorMessage(cause)) }),
    (keys) => ({ current: Effect.succeed(keys), latest: Effect.succeed(keys) })
  )
}
