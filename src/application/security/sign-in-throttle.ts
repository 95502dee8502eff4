/**
 * Slows down whoever guesses at credentials. An address may be a proxy's, shared with honest callers, so each
 * credential is still checked and a good one passes at once. Only the answer to a wrong one is held back.
 */
import { hash } from "node:crypto"
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Caller, ServiceParameters } from "../../domain/caller.ts"
import { type A2AError, RateLimited } from "../../domain/protocol/errors.ts"
import { CredentialExpired } from "../../ports/authenticator.ts"
import { RateLimit } from "./quotas.ts"
import { credentialParameters, type SignIn } from "./sign-in.ts"

const holdMillis = 1000

/** How many wrong credentials are remembered, to tell a repeat from a new guess. */
const remembered = 10_000

const tooManyFailures = () =>
  new RateLimited({
    message: "The credential is not valid, and too many sign-ins from this address have failed",
    retryAfterSeconds: 1
  })

export const throttleFailures = (signIn: SignIn, perSecond: number, clock: Clock.Clock) => {
  const names = [...credentialParameters(signIn.schemes)]
  const guesses = new RateLimit(perSecond)
  // A client whose token was revoked repeats it, and renews it only on a 401. So that a guesser at the same address
  // cannot keep that answer from it, repeats have a larger allowance of their own.
  const repeats = new RateLimit(perSecond * 10)
  const refused = new Set<string>()

  const isThrottled = (parameters: ServiceParameters, peer: string) => {
    const now = clock.currentTimeMillisUnsafe()
    const digest = hash("sha256", JSON.stringify([peer, names.map((name) => parameters[name])]), "base64")
    if (refused.has(digest)) return repeats.take(digest, now) !== undefined
    if (refused.size >= remembered) refused.clear()
    refused.add(digest)
    return guesses.take(peer, now) !== undefined
  }

  return (parameters: ServiceParameters, peer = ""): Effect.Effect<Caller, A2AError> =>
    Effect.catchIf(
      signIn.authenticate(parameters),
      (error) =>
        error._tag === "Unauthenticated" &&
        !(error instanceof CredentialExpired) &&
        isThrottled(parameters, peer),
      () => Effect.delay(tooManyFailures(), holdMillis)
    )
}
