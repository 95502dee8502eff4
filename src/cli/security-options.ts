/** The engine's options for the flags about callers, card keys and limits. */
import { readFile } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { apiKeysFrom } from "../adapters/auth/api-keys.ts"
import { jwt } from "../adapters/auth/jwt.ts"
import type { SigningKey } from "../application/signing/keys.ts"
import type { MakeAuthenticator } from "../ports/authenticator.ts"
import { CommandFailure } from "./failure.ts"
import type { SecurityInput } from "./security-flags.ts"

export const readText = (path: string) =>
  Effect.tryPromise({
    try: async () => new TextDecoder().decode(await readFile(path)),
    catch: (cause) =>
      new CommandFailure({ message: `Cannot read ${path}: ${cause instanceof Error ? cause.message : ""}` })
  })

const usualFaults = "expected UTF-8, double quotes, and no comments or trailing commas"

// The parser's own message may quote the text, which holds secrets.
const parseJson = (path: string, text: string) =>
  Effect.try({
    try: (): unknown => JSON.parse(text),
    catch: (cause) => {
      const place = /\(line \d+ column \d+\)$/.exec(String(cause))?.[0]
      return new CommandFailure({
        message: text.trim()
          ? `${path} is not JSON${place ? ` ${place}` : ""}: ${usualFaults}`
          : `${path} is empty`
      })
    }
  })

const readJson = (path: string) => Effect.flatMap(readText(path), (text) => parseJson(path, text))

/** The keys of a JWK set, or a lone JWK. */
const jwksIn = (json: unknown) =>
  [Predicate.hasProperty(json, "keys") ? json.keys : json].flat().filter(Predicate.isObject)

export const readSigningKeys = Effect.fnUntraced(function* (
  path: string
): Effect.fn.Return<ReadonlyArray<SigningKey>, CommandFailure> {
  const text = yield* readText(path)
  const keys = text.includes("-----BEGIN") ? [text] : jwksIn(yield* parseJson(path, text))
  return keys.length > 0 ? keys : yield* new CommandFailure({ message: `${path} holds no key` })
})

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
