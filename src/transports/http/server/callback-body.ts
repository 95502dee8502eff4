/** The value of a signal, from a body as providers and people send it. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ParseError } from "../../../domain/protocol/errors.ts"
import { parseExactly } from "../../../support/json.ts"
import { unsupported } from "./body.ts"
import type { Failure, HttpRequest } from "./exchange.ts"

const jsonType = /^[^;]*[/+]json\s*(;|$)/i
const formType = /^application\/x-www-form-urlencoded\s*(;|$)/i
const multipartType = /^multipart\/form-data\s*;/i

const charsetOf = (bytes: Uint8Array, type: string) => {
  const start = Buffer.from(bytes.subarray(0, 3)).toString("hex")
  if (start === "efbbbf") return "utf-8"
  if (start.startsWith("fffe")) return "utf-16le"
  if (start.startsWith("feff")) return "utf-16be"
  return /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(type)?.[1] ?? "utf-8"
}

/** A sender cannot be asked to change its ids, so a number that would lose digits becomes the string of them. */
const parseJson = Option.liftThrowable((text: string) => parseExactly(text, (digits) => digits))

/** A name that comes more than once gets a list. */
const fieldsOf = (entries: ReadonlyArray<readonly [string, unknown]>) =>
  Object.fromEntries(
    Array.from(
      Map.groupBy(entries, ([name]) => name),
      ([name, all]) => [name, all.length > 1 ? all.map(([, value]) => value) : all[0]?.[1]]
    )
  )

/** `URLSearchParams` knows only UTF-8, and replaces what is not. */
const parseForm = (text: string, decode: (bytes: Uint8Array) => string) => {
  const unescape = (part: string) =>
    part
      .replaceAll("+", " ")
      .replace(/(%[\da-f]{2})+/gi, (escapes) => decode(Buffer.from(escapes.replaceAll("%", ""), "hex")))
  const pairs = text.split("&").filter(Boolean)
  return fieldsOf(
    pairs.map((pair) => {
      const [name = "", ...value] = pair.split("=")
      return [unescape(name), unescape(value.join("="))]
    })
  )
}

const parseMultipart = (bytes: Uint8Array, type: string): Effect.Effect<unknown, Failure> =>
  Effect.tryPromise({
    try: async () => [...(await new Response(bytes, { headers: { "content-type": type } }).formData())],
    catch: () => new ParseError({ message: "The body is not the form that its Content-Type says" })
  }).pipe(
    Effect.flatMap((entries) =>
      entries.every(([, value]) => typeof value === "string")
        ? Effect.succeed(fieldsOf(entries))
        : unsupported("A signal cannot hold a file")
    )
  )

/** Nothing for an empty body, JSON as it is, a form as an object of strings, and anything else as its text. */
export const valueOf = Effect.fnUntraced(function* (
  bytes: Uint8Array,
  { headers, wasParsed }: HttpRequest
): Effect.fn.Return<unknown, Failure> {
  // Express makes `{}` of an empty body.
  if (bytes.length === 0 || headers["content-length"] === "0") return undefined
  const { "content-type": type = "", "content-encoding": encoding } = headers
  if (!wasParsed && multipartType.test(type)) return yield* parseMultipart(bytes, type)

  const charset = wasParsed ? "utf-8" : charsetOf(bytes, type)
  const decode = (some: Uint8Array) => new TextDecoder(charset, { fatal: true }).decode(some)
  const decoded = <A>(read: () => A) =>
    Effect.catch(Effect.try(read), () =>
      unsupported(
        encoding
          ? "Content-Encoding is not supported: send the body as it is"
          : `The body cannot be read as text in ${charset.slice(0, 40)}`
      )
    )
  const text = yield* decoded(() => decode(bytes))

  // `curl -d` calls anything a form, and an app's parser may have made JSON of a real one.
  const mayBeJson = type === "" || [jsonType, formType, multipartType].some((known) => known.test(type))
  const json = mayBeJson ? parseJson(text) : Option.none()
  if (Option.isSome(json)) return json.value
  if (jsonType.test(type)) return yield* new ParseError({ message: "The body is not JSON" })
  return formType.test(type) && text.includes("=") ? yield* decoded(() => parseForm(text, decode)) : text
})
