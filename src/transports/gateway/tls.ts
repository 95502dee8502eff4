import { createPrivateKey, X509Certificate } from "node:crypto"
import * as Effect from "effect/Effect"
import { ServeError } from "./listen.ts"

/** In PEM. */
export interface TlsOptions {
  readonly cert: string | Buffer
  readonly key: string | Buffer
  /** Once given, a client needs a certificate that this authority has signed. */
  readonly ca?: string | Buffer | undefined
}

const read = <A>(parse: () => A, message: string) =>
  Effect.try({ try: parse, catch: () => new ServeError({ message }) })

/** Node would start with an empty key or one of another kind, and take an empty `ca` for every public authority. */
export const checkTls = Effect.fnUntraced(function* ({ cert, key, ca }: TlsOptions) {
  const certificate = yield* read(
    () => new X509Certificate(cert.toString()),
    "The TLS certificate is not one in PEM"
  )
  const privateKey = yield* read(
    () => createPrivateKey(key),
    "The TLS key is not one in PEM without a passphrase"
  )
  if (ca !== undefined) {
    yield* read(() => new X509Certificate(ca.toString()), "The TLS authority is not a certificate in PEM")
  }
  if (certificate.checkPrivateKey(privateKey)) return
  return yield* new ServeError({ message: "The TLS key is not the certificate's" })
})
