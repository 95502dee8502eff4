/** The flags of `serve` about callers, card keys and limits, and the options that they stand for. */
import type * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { apiKeysFrom } from "../../adapters/auth/api-keys.ts"
import { jwt } from "../../adapters/auth/jwt.ts"
import { defaultLimits, type Limits } from "../../domain/limits.ts"
import type { MakeAuthenticator } from "../../ports/authenticator.ts"
import { integer, maybe, parsed, text, toggle } from "../shared/flags.ts"
import { jwksIn, readJson, readSigningKeys } from "../shared/key-files.ts"
import { misused } from "../shared/output.ts"

const limitNames = Object.keys(defaultLimits).join(", ")

const limitsOf = (given: string): Partial<Limits> | undefined => {
  const limits = given.split(",").map((pair) => {
    const [, name = "", value] = /^\s*(\w+)\s*=\s*([\d.]+|Infinity)\s*$/.exec(pair) ?? []
    return [name, Number(value)] as const
  })
  const isValid = limits.every(([name, value]) => Object.hasOwn(defaultLimits, name) && value > 0)
  return isValid ? Object.fromEntries(limits) : undefined
}

const list = (name: string, description: string) =>
  parsed(name, description, "a comma-separated list", (given) => given.split(/\s*,\s*/))

export const securityFlags = {
  apiKeys: maybe(
    text("api-keys", 'A JSON file of [{ "key", "subject", "tenants"? }]; callers send X-API-Key')
  ),
  jwtJwks: maybe(text("jwt-jwks", "Accept bearer JWTs signed by these keys: an https URL or a file")),
  jwtIssuer: maybe(text("jwt-issuer", "The iss that a JWT must have")),
  jwtAudience: maybe(list("jwt-audience", "The aud that a JWT must have, or several to choose from")),
  jwtTenantsClaim: maybe(text("jwt-tenants-claim", "The claim that lists a caller's tenants")),
  shareAnonymousTasks: toggle(
    "share-anonymous-tasks",
    "Let callers who do not sign in list each other's tasks"
  ),
  cardKeys: maybe(list("card-keys", "Sign the card with the private keys in these PEM or JWK files")),
  rateLimit: maybe(
    integer("rate-limit", `Requests a second from one caller (${defaultLimits.requestsPerSecond})`, 1)
  ),
  limits: maybe(
    parsed(
      "limits",
      "Set any limits, such as requestBytes=1048576,streamsPerCaller=100",
      `NAME=NUMBER pairs, each above 0, out of ${limitNames}`,
      limitsOf
    )
  )
}

type SecurityInput = Command.Command.Config.Infer<typeof securityFlags>

const jwtOf = Effect.fnUntraced(function* (input: SecurityInput) {
  const { jwtJwks, jwtIssuer: issuer, jwtAudience: audience, jwtTenantsClaim: tenantsClaim } = input
  if ((jwtJwks ?? issuer ?? audience ?? tenantsClaim) === undefined) return []
  if (jwtJwks === undefined || issuer === undefined || audience === undefined) {
    return yield* misused("JWTs need all of --jwt-jwks, --jwt-issuer and --jwt-audience")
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
