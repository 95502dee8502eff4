import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Signature from "effect/crypto/Signature"
import * as Layer from "effect/Layer"

/** What JOSE signs and verifies with, on a server and in a browser alike. */
export const webCrypto = Layer.provide(Signature.layerWebCrypto, SecureRandom.layerWebCrypto)
