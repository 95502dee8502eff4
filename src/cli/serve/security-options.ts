/** The engine's options for the flags about callers, card keys and limits. */
import * as Effect from "effect/Effect"
import { apiKeysFrom } from "../../adapters/auth/api-keys.ts"
import { jwt } from "../../adapters/auth/jwt.ts"
import type { MakeAuthenticator } from "../../ports/authenticator.ts"
import { CommandFailure } from "../shared/failure.ts"
import { jwksIn, readJson, readSigningKeys } from "../shared/key-files.ts"
import type { SecurityInput } from "./security-flags.ts"

const jwtOf = Effect.fnUntraced(function* (input: SecurityInput) {
  const { jwtJwks, jwtIssuer: issuer, jwtAudience: audience, jwtTenantsClaim: tenantsClaim } = input
  if ((jwtJwks ?? issuer ?? audience ?? tenantsClaim) === undefined) return []
  if (jwtJwks === undefined || issuer === undefined || audience === undefined) {
    return yield* new CommandFailure({
      message: "JWTs need all of --jwt-jwks, --jwt-issuer and --jwt-audience",
      exitCode: 2
    })
  }
  const jwks = /^https?:/i.test(jwtJwks) ? jwtJwks : { keys: jwksIn(yield* readJson(jwtJwks)) }
  return [jwt({ jwks, issuer, audience, tenantsClaim })]
})

export const securityOptions = Effect.fnUntraced(function* (input: SecurityInput) {
  const { apiKeys, cardKeys, rateLimit, limits } = input
  const auth: Array<MakeAuthenticator> = yield* jwtOf(input)
  if (apiKeys !== undefined) auth.unshift(apiKeysFrom(apiKeys, yield* readJson(apiKeys)))
  return {
    auth,
    cardSigning: cardKeys && { keys: (yield* Effect.forEach(cardKeys, readSigningKeys)).flat() },
    limits: { requestsPerSecond: rateLimit, ...limits }
  }
})
