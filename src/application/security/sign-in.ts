/** Signing callers in: any number of authenticators as one, and a brake on whoever guesses at credentials. */
import { hash } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import {
  anonymous,
  type Caller,
  expectedSubject,
  isSubject,
  type ServiceParameters
} from "../../domain/caller.ts"
import { type A2AError, RateLimited, Unauthenticated } from "../../domain/protocol/errors.ts"
import type { SecurityScheme } from "../../domain/protocol/index.ts"
import { type Authenticator, CredentialExpired } from "../../ports/authenticator.ts"
import { RateLimit } from "./quotas.ts"

export interface SignIn {
  readonly required: boolean
  readonly schemes: Authenticator["schemes"]
  /** The schemes as the value of `WWW-Authenticate`. */
  readonly challenge: string
  readonly authenticate: (parameters: ServiceParameters) => Effect.Effect<Caller, A2AError>
}

/** Those that hold credentials anywhere, and those that these schemes name. */
export const credentialParameters = (schemes: Authenticator["schemes"]): ReadonlySet<string> =>
  new Set([
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-api-key",
    "sec-websocket-protocol",
    ...Object.values(schemes).flatMap((scheme) => scheme.apiKeySecurityScheme?.name.toLowerCase() ?? [])
  ])

const challengeOf = ({
  apiKeySecurityScheme: key,
  httpAuthSecurityScheme: http,
  ...other
}: SecurityScheme) => {
  if (key) return `ApiKey ${key.location}="${key.name}"`
  return other.mtlsSecurityScheme ? [] : `${http?.scheme ?? "Bearer"} realm="a2a"`
}

// The types say so too, but a custom authenticator may be plain JavaScript, or pass on a field that is missing.
const checked = (caller: Caller): Effect.Effect<Caller, A2AError> => {
  if (!isSubject(caller.subject)) {
    return Effect.fail(new Unauthenticated({ message: `The credential's subject: ${expectedSubject}` }))
  }
  const { tenants, expiresAt } = caller
  if (tenants !== "all" && !Array.isArray(tenants)) {
    return Effect.die(new Error('An authenticator gave a caller whose tenants are neither a list nor "all"'))
  }
  if (expiresAt === undefined) return Effect.succeed(caller)
  if (typeof expiresAt !== "number" || Number.isNaN(expiresAt)) {
    return Effect.die(new Error("An authenticator gave a caller whose expiresAt is not a number"))
  }
  return Effect.flatMap(Clock.currentTimeMillis, (now) =>
    now < expiresAt
      ? Effect.succeed(caller)
      : Effect.fail(new CredentialExpired({ message: "The credential has expired" }))
  )
}

export const makeSignIn = (authenticators: ReadonlyArray<Authenticator>): SignIn => {
  const schemes = Object.fromEntries(authenticators.flatMap((one) => Object.entries(one.schemes)))
  const challenge = [...new Set(Object.values(schemes).flatMap(challengeOf))].join(", ")
  const unknown = () =>
    new Unauthenticated({ message: `This agent needs a valid credential${challenge && `: ${challenge}`}` })

  const authenticate = Effect.fnUntraced(function* (parameters: ServiceParameters) {
    let refusal: Unauthenticated | undefined
    for (const authenticator of authenticators) {
      const caller = yield* Effect.catchTag(
        authenticator.authenticate(parameters),
        "Unauthenticated",
        (error) => {
          refusal ??= error
          return Effect.undefined
        }
      )
      if (caller) return yield* checked(caller)
    }
    return yield* refusal ?? unknown()
  })

  const required = authenticators.length > 0
  return {
    required,
    schemes,
    challenge,
    authenticate: required ? authenticate : () => Effect.succeed(anonymous)
  }
}

const holdMillis = 1000

/** How many wrong credentials are remembered, to tell a repeat from a new guess. */
const remembered = 10_000

const tooManyFailures = () =>
  new RateLimited({
    message: "The credential is not valid, and too many sign-ins from this address have failed",
    retryAfterSeconds: 1
  })

/**
 * An address may be a proxy's, shared with honest callers, so each credential is still checked and a good one passes
 * at once. Only the answer to a wrong one is held back.
 */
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
