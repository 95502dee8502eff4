/** Signs cards (A2A 1.0 §8.4.2). */
import * as Cache from "effect/Cache"
import * as Effect from "effect/Effect"
import * as Jws from "effect/jose/Jws"
import * as Redacted from "effect/Redacted"
import type { AgentCardSignature } from "../../../domain/protocol/index.ts"
import { InvalidSettings } from "../../../ports/invalid-settings.ts"
import { webCrypto } from "../../../support/web-crypto.ts"
import { partialHeader, signedForms } from "./forms.ts"
import { importKey, type SigningKey } from "./keys.ts"

export interface CardSigning {
  /** Every key signs. To rotate, add the new key, and remove the old one once clients trust the new. */
  readonly keys: ReadonlyArray<SigningKey>
  /** Where the public keys can be fetched, given in each signature as `jku`. */
  readonly jwksUrl?: string | undefined
}

export interface CardSigner {
  /** Replaces the card's signatures with one for each key and each form that verifiers make of it. */
  readonly sign: <Card extends object>(card: Card) => Effect.Effect<Card>
  readonly publicKeys: { readonly keys: ReadonlyArray<object> }
}

export const makeCardSigner = Effect.fnUntraced(function* ({
  keys,
  jwksUrl
}: CardSigning): Effect.fn.Return<CardSigner, InvalidSettings> {
  const pairs = yield* Effect.forEach(keys, (key, index) => importKey(key, `Card key ${index + 1}`))
  if (pairs.length === 0 || new Set(pairs.map(({ publicKey }) => publicKey.kid)).size < pairs.length) {
    return yield* new InvalidSettings({
      message: "Card signing needs one key or more, each with its own kid"
    })
  }

  // Most algorithms sign the same bytes differently each time, which would also change the card's ETag.
  const cache = yield* Cache.make({
    capacity: 1_000,
    lookup: ({ payload, partial }: { readonly payload: string; readonly partial: boolean }) =>
      Effect.forEach(pairs, ({ privateKey }) =>
        Jws.sign(Buffer.from(payload), privateKey, {
          typ: "JOSE",
          jku: jwksUrl,
          [partialHeader]: partial || undefined
        }).pipe(
          Effect.map((token): AgentCardSignature => {
            const [header = "", , signature = ""] = Redacted.value(token).split(".")
            return { protected: header, signature }
          })
        )
      ).pipe(Effect.provide(webCrypto), Effect.orDie)
  })

  return {
    publicKeys: { keys: pairs.map(({ publicKey }) => publicKey) },
    sign: (card) =>
      Effect.forEach(signedForms(card), ({ payload, partial }) =>
        Cache.get(cache, { payload, partial })
      ).pipe(Effect.map((signatures) => ({ ...card, signatures: signatures.flat() })))
  }
})

/** Signs a card away from the server, for an agent's `signedCard`. */
export const signCard = <Card extends object>(card: Card, signing: CardSigning) =>
  Effect.flatMap(makeCardSigner(signing), ({ sign }) => sign(card))
