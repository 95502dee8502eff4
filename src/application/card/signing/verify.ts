/** Checks a card's signatures (A2A 1.0 §8.4.3). Runs in a browser too. */
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import { AsymmetricAlgorithm, PublicJwk } from "effect/jose/Jwk"
import * as Jwks from "effect/jose/Jwks"
import * as Jws from "effect/jose/Jws"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { AgentCardSignature } from "../../../domain/protocol/index.ts"
import { excessOf } from "../../../support/json-size.ts"
import { webCrypto } from "../../../support/web-crypto.ts"
import { CardNotVerified } from "../../client/failures.ts"
import { partialHeader, signedForms } from "./forms.ts"

/** A JWK set, or the URL of one. A card's own `jku` is never followed: whoever changed the card could change that. */
export type TrustedKeys = { readonly keys: ReadonlyArray<object> } | string

// These bound the work that a card can ask for.
const mostSignatures = 64
const deepest = 64

const decodeSignatures = Schema.decodeUnknownEffect(
  Schema.Struct({ signatures: Schema.NonEmptyArray(AgentCardSignature) })
)

const refuse = (message: string) => new CardNotVerified({ message })

const fetchKeys = (url: string) =>
  Effect.tryPromise({
    try: async (signal): Promise<unknown> => (await fetch(url, { signal, redirect: "error" })).json(),
    catch: (cause) => refuse(`Cannot read the trusted keys at ${url}: ${String(cause)}`)
  })

const keySetOf = Effect.fnUntraced(function* (keys: TrustedKeys) {
  const given = typeof keys === "string" ? yield* fetchKeys(keys) : keys
  // A key that cannot be used is ignored (RFC 7517 §5).
  const usable = Predicate.hasProperty(given, "keys") ? [given.keys].flat().filter(Schema.is(PublicJwk)) : []
  if (usable.length === 0)
    return yield* refuse('The trusted keys are not a set of public JWKs: { "keys": [...] }')
  return yield* Jwks.makeLocal({ keys: usable })
})

/**
 * Takes the card's JSON as it was received, and gives as much of it as a trusted signature covers. The official
 * JavaScript SDK may leave `securitySchemes` out of what it signs, and they are then left out here too.
 */
export const verifyCard = Effect.fnUntraced(function* (received: unknown, keys: TrustedKeys) {
  if (!Predicate.isObject(received)) return yield* refuse("The card is not a JSON object")
  if (excessOf(received, deepest, Infinity)) return yield* refuse(`The card is nested over ${deepest} deep`)
  const { signatures } = yield* Effect.mapError(decodeSignatures(received), () =>
    refuse("The card is not signed")
  )
  const keySet = yield* keySetOf(keys)
  let problem = "The card is not signed by any of the trusted keys"
  for (const { payload, card } of signedForms(received)) {
    const encoded = Base64Url.encode(payload)
    for (const entry of signatures.slice(0, mostSignatures)) {
      const verified = yield* Jws.verifyWithKeySet(`${entry.protected}.${encoded}.${entry.signature}`, {
        algorithms: AsymmetricAlgorithm.literals
      }).pipe(Effect.provideService(Jwks.Jwks, keySet), Effect.result)
      if (Result.isSuccess(verified)) {
        if (verified.success.protectedHeader[partialHeader] === undefined) return card
      } else if (verified.failure.reason._tag !== "SignatureVerificationFailed") continue
      problem = "The card does not match its signature: it was changed after it was signed"
    }
  }
  return yield* refuse(problem)
}, Effect.provide(webCrypto))
