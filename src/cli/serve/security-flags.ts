import type * as Command from "effect/cli/Command"
import { defaultLimits, type Limits } from "../../domain/limits.ts"
import { integer, maybe, parsed, text, toggle } from "../shared/flags.ts"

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

export type SecurityInput = Command.Command.Config.Infer<typeof securityFlags>
