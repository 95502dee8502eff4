/** Importing a private key, in PEM or as a JWK, for JWS. */
import { createPrivateKey, createPublicKey, hash, type JsonWebKey } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Jwk from "effect/jose/Jwk"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { InvalidSettings } from "../../../ports/invalid-settings.ts"
import { canonicalJson } from "../../../support/json.ts"

/** A private key in PEM, or as a JWK. Without a `kid` it goes by its thumbprint. */
export type SigningKey = string | (JsonWebKey & { readonly kid?: string; readonly alg?: string })

const usualAlgorithm: Readonly<Record<string, Jwk.AsymmetricAlgorithm>> = {
  "P-256": "ES256",
  "P-384": "ES384",
  "P-521": "ES512",
  Ed25519: "EdDSA",
  RSA: "RS256"
}

const isAlgorithm = Schema.is(Jwk.AsymmetricAlgorithm)

export const importKey = Effect.fnUntraced(function* (given: SigningKey, name: string) {
  const refuse = (why: string) => new InvalidSettings({ message: `${name}: ${why}` })
  const { pem, members } = yield* Effect.try({
    try: () => {
      const key = createPrivateKey(typeof given === "string" ? given : { key: given, format: "jwk" })
      return {
        pem: key.export({ format: "pem", type: "pkcs8" }),
        members: createPublicKey(key).export({ format: "jwk" })
      }
    },
    catch: () => refuse("Expected a private key without a passphrase, in PEM or as a JWK")
  })
  const { kid = hash("sha256", canonicalJson(members), "base64url"), alg: declared } =
    typeof given === "string" ? {} : given
  const alg = declared ?? usualAlgorithm[members.crv ?? members.kty ?? ""]
  if (!isAlgorithm(alg)) return yield* refuse("Expected a P-256, P-384, P-521, Ed25519 or RSA signing key")
  const privateKey = yield* Effect.mapError(
    Jwk.importPkcs8(Redacted.make(pem), alg, { kid }),
    ({ message }) => refuse(message)
  )
  return { privateKey, publicKey: { ...members, kid, alg, use: "sig" } }
})
