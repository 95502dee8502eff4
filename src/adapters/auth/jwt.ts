import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { JWTVerifyGetKey } from "jose"
import { JWKSNoMatchingKey, JWTExpired } from "jose/errors"
import { jwtVerify } from "jose/jwt/verify"
import { expectedSubject, isSubject } from "../../domain/caller.ts"
import { Unauthenticated } from "../../domain/protocol/errors.ts"
import { type Authenticator, CredentialExpired, type MakeAuthenticator } from "../../ports/authenticator.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"
import { errorMessage } from "../../support/text.ts"
import { type KeySetSource, makeKeySet } from "./key-set.ts"

/** Whose tokens `Auth.jwt` accepts, and how it reads a caller from one. */
export interface JwtOptions {
  /** The issuer's public keys: a JWK set, or the https URL of one, which is read again as keys rotate. */
  readonly jwks: KeySetSource
  readonly issuer: string
  readonly audience: string | ReadonlyArray<string>
  /** The claim that names the caller's tenant or lists its tenants. Unless given, all get the default tenant. */
  readonly tenantsClaim?: string | undefined
  /** The claims that become `caller.attributes`, and so enter the log. `scope`, `scp` and `roles` unless given. */
  readonly keepClaims?: ReadonlyArray<string> | undefined
  /** How far the issuer's clock may be off. 5 seconds unless given. */
  readonly clockTolerance?: Duration.Input | undefined
}

/** Where issuers say what a caller may do: OAuth's claim, and those of Entra ID and Okta. */
const permissionClaims = ["scope", "scp", "roles"]

/** A token that lists its holder's 200 groups has about 11,000 characters. */
const longestToken = 32_768

/** A longer token is verified each time, which bounds what the remembered ones weigh. */
const longestRemembered = 8_192

/** A verified token is trusted this long without checking its signature again, and never past its expiry. */
const rememberMillis = 60_000

const refuse = (why: string, Refusal = Unauthenticated) =>
  new Refusal({ message: `The bearer token is not valid: ${why}` })

// Claims are looked at only once the signature holds.
const explain = (error: unknown) =>
  error instanceof JWTExpired ? refuse("It has expired", CredentialExpired) : refuse(errorMessage(error))

/**
 * Callers send `Authorization: Bearer <JWT>`. The subject is `<iss>#<sub>`, so no other's is taken by accident.
 *
 * @example
 * import { Auth } from "a2a-ledger"
 *
 * const auth = Auth.jwt({
 *   jwks: "https://login.example.com/.well-known/jwks.json",
 *   issuer: "https://login.example.com/",
 *   audience: "refunds"
 * })
 */
export const jwt: (options: JwtOptions) => MakeAuthenticator = Effect.fnUntraced(function* (options) {
  const {
    issuer,
    audience,
    tenantsClaim,
    keepClaims = permissionClaims,
    clockTolerance = "5 seconds"
  } = options
  // The verifier skips the check of either one if it is missing.
  if (!issuer || !audience?.length)
    return yield* new InvalidSettings({ message: "JWT: Expected an issuer and an audience" })
  const keySet = yield* makeKeySet(options.jwks)
  const policy = {
    issuer,
    audience: [audience].flat(),
    clockTolerance: Duration.toSeconds(clockTolerance),
    requiredClaims: ["exp", "sub"]
  }

  // A key set gives no key for a symmetric algorithm, or for `none`.
  const check = (token: string, keys: JWTVerifyGetKey) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      Effect.tryPromise(() =>
        jwtVerify<Schema.JsonObject>(token, keys, { ...policy, currentDate: new Date(now) })
      )
    )

  const verify = Effect.fnUntraced(function* (token: string) {
    const { payload: claims } = yield* check(token, yield* keySet.current).pipe(
      Effect.catchIf(
        ({ cause }) => cause instanceof JWKSNoMatchingKey,
        () => Effect.flatMap(keySet.latest, (keys) => check(token, keys))
      ),
      Effect.catchTag("UnknownError", ({ cause }) => Effect.fail(explain(cause)))
    )
    const { sub, exp = 0 } = claims
    const subject = `${issuer}#${sub}`
    if (!sub || typeof sub !== "string" || !isSubject(subject))
      return yield* refuse(`iss#sub: ${expectedSubject}`)
    const kept = Object.entries(claims).filter(([name]) => keepClaims.includes(name))
    return {
      caller: {
        subject,
        // An issuer that names tenants grants none to a token that lacks the claim.
        tenants: tenantsClaim === undefined ? [""] : [claims[tenantsClaim]].flat().filter(Predicate.isString),
        attributes: kept.length > 0 ? Object.fromEntries(kept) : undefined,
        expiresAt: exp * 1000 + Duration.toMillis(clockTolerance)
      },
      validMillis: exp * 1000 - (yield* Clock.currentTimeMillis)
    }
  })

  const verified = yield* Cache.makeWith(verify, {
    capacity: 10_000,
    timeToLive: (exit) =>
      Exit.isSuccess(exit) ? Math.max(0, Math.min(rememberMillis, exit.value.validMillis)) : 0
  })

  const authenticator: Authenticator = {
    schemes: { jwt: { httpAuthSecurityScheme: { scheme: "Bearer", bearerFormat: "JWT" } } },
    authenticate: ({ authorization = "" }) => {
      if (authorization.slice(0, 7).toLowerCase() !== "bearer ") return Effect.undefined
      const token = authorization.slice(7).trim()
      return token.length > longestToken
        ? Effect.fail(refuse(`It is longer than ${longestToken} characters`))
        : Effect.map(
            token.length > longestRemembered ? verify(token) : Cache.get(verified, token),
            ({ caller }) => caller
          )
    }
  }
  return authenticator
})
