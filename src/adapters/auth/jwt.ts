import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import { AsymmetricAlgorithm } from "effect/jose/Jwk"
import * as Jwks from "effect/jose/Jwks"
import * as Jwt from "effect/jose/Jwt"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { expectedSubject, isSubject } from "../../domain/caller.ts"
import { Unauthenticated, Unavailable } from "../../domain/protocol/errors.ts"
import { type Authenticator, CredentialExpired, type MakeAuthenticator } from "../../ports/authenticator.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"
import { webCrypto } from "../../support/web-crypto.ts"

export interface JwtOptions {
  /** The issuer's public keys: a JWK set, or the https URL of one, which is read again as keys rotate. */
  readonly jwks: string | { readonly keys: ReadonlyArray<object> }
  readonly issuer: string
  readonly audience: string | ReadonlyArray<string>
  /** The claim that names the caller's tenant or lists its tenants. Unless given, all get the default tenant. */
  readonly tenantsClaim?: string | undefined
  /** The claims that become `caller.attributes`, and so enter the log. `scope` unless given. */
  readonly keepClaims?: ReadonlyArray<string> | undefined
  /** How far the issuer's clock may be off. 5 seconds unless given. */
  readonly clockTolerance?: Duration.Input | undefined
}

const longestToken = 8_192

/** A verified token is trusted this long without checking its signature again, and never past its expiry. */
const rememberMillis = 60_000

const refuse = (why: string, Refusal = Unauthenticated) =>
  new Refusal({ message: `The bearer token is not valid: ${why}` })

const misconfigured = (why: string) => new InvalidSettings({ message: `JWT: ${why}` })

const keysOf = (jwks: JwtOptions["jwks"]) =>
  typeof jwks === "string"
    ? Jwks.makeRemote({ url: jwks }).pipe(
        Effect.provide(FetchHttpClient.layer),
        Effect.mapError(({ message }) => misconfigured(`The key set's ${message}`))
      )
    : Schema.decodeUnknownEffect(Jwks.KeySet)(jwks).pipe(
        Effect.filterOrFail(({ keys }) => keys.length > 0),
        Effect.mapError(() => misconfigured('Expected a set of public JWKs: { "keys": [...] }')),
        Effect.flatMap(Jwks.makeLocal)
      )

const explain = (error: Jwt.JwtError): Effect.Effect<never, Unauthenticated | Unavailable> => {
  if (error._tag !== "JoseError") return Effect.fail(refuse("Its claims are not a JSON object"))
  const { reason, message } = error
  if (reason._tag === "KeySetUnavailable") {
    return Effect.andThen(
      Effect.logWarning(`Cannot read the JWT issuer's keys: ${message}`),
      Effect.fail(new Unavailable({ message: "The token issuer's keys cannot be read just now" }))
    )
  }
  // Claims are looked at only once the signature holds.
  const hasExpired = reason._tag === "ClaimValidationFailed" && reason.reason === "expired"
  return Effect.fail(refuse(message, hasExpired ? CredentialExpired : Unauthenticated))
}

/** Callers send `Authorization: Bearer <JWT>`. The subject is `<iss>#<sub>`, so no other's is taken by accident. */
export const jwt: (options: JwtOptions) => MakeAuthenticator = Effect.fnUntraced(function* (options) {
  const { issuer, audience, tenantsClaim, keepClaims = ["scope"], clockTolerance = "5 seconds" } = options
  // Effect's verifier skips the check of either one if it is missing.
  if (!issuer || !audience?.length) return yield* misconfigured("Expected an issuer and an audience")
  const services = Context.add(yield* Layer.build(webCrypto), Jwks.Jwks, yield* keysOf(options.jwks))

  const verify = Effect.fnUntraced(function* (token: string) {
    const { claims, registeredClaims } = yield* Jwt.verifyWithKeySet(Schema.JsonObject, token, {
      algorithms: AsymmetricAlgorithm.literals,
      issuer,
      audience,
      clockTolerance,
      requiredClaims: ["exp", "sub"]
    }).pipe(Effect.provideContext(services), Effect.catch(explain))
    const { sub, exp = 0 } = registeredClaims
    const subject = `${issuer}#${sub}`
    if (!sub || !isSubject(subject)) return yield* refuse(`iss#sub: ${expectedSubject}`)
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
        : Effect.map(Cache.get(verified, token), ({ caller }) => caller)
    }
  }
  return authenticator
})
