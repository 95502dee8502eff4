/** Reading the small files that hold keys and certificates. No error quotes what is in them. */
import { readFile } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { SigningKey } from "../../application/card/signing/keys.ts"
import { errorMessage } from "../../support/text.ts"
import { CommandFailure } from "./output.ts"
import { decodeUtf8 } from "./text-input.ts"

export const readText = (path: string) =>
  Effect.tryPromise({
    try: () => readFile(path),
    catch: (cause) => new CommandFailure({ message: `Cannot read ${path}: ${errorMessage(cause)}` })
  }).pipe(
    Effect.flatMap((bytes) => decodeUtf8(path, bytes)),
    // OpenSSL reads no PEM whose lines end in a bare CR.
    Effect.map((text) => text.replace(/\r\n?/g, "\n"))
  )

const usualFaults = "expected double quotes, and no comments or trailing commas"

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

export const readJson = (path: string) => Effect.flatMap(readText(path), (text) => parseJson(path, text))

/** The keys of a JWK set, or a lone JWK. */
export const jwksIn = (json: unknown) =>
  [Predicate.hasProperty(json, "keys") ? json.keys : json].flat().filter(Predicate.isObject)

export const readSigningKeys = Effect.fnUntraced(function* (
  path: string
): Effect.fn.Return<ReadonlyArray<SigningKey>, CommandFailure> {
  const text = yield* readText(path)
  const keys = text.includes("-----BEGIN") ? [text] : jwksIn(yield* parseJson(path, text))
  return keys.length > 0 ? keys : yield* new CommandFailure({ message: `${path} holds no key` })
})
