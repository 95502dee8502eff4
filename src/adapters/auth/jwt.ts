import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { MakeAuthenticator } from "../../ports/authenticator.ts"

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

/** Callers send `Authorization: Bearer <JWT>`. The subject is `<iss>#<sub>`, so no other's is taken by accident. */
export const jwt = (options: JwtOptions): MakeAuthenticator =>
  Effect.flatMap(
    // Loaded here, so that a server without JWTs starts without JOSE.
    Effect.promise(() => import("./jwt-verifier.ts")),
    ({ makeJwtVerifier }) => makeJwtVerifier(options)
  )
