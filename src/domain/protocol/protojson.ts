/** ProtoJSON's reading rules as Schemas. What they decode to is also what is written, so nothing encodes. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaGetter from "effect/SchemaGetter"
import { camelToSnake } from "effect/String"

/** Takes more than one spelling of a value. What `respell` cannot read it leaves for the schema to refuse. */
export const lenient = <A>(
  schema: Schema.Codec<A, unknown>,
  respell: (input: unknown) => unknown
): Schema.Codec<A, unknown> =>
  Schema.Unknown.pipe(
    Schema.decodeTo(schema, { decode: SchemaGetter.transform(respell), encode: SchemaGetter.passthrough() })
  )

/** `Schema.Json` as a refinement: as a declaration it keeps every schema around it from being compiled. */
export const Json = Schema.Unknown.pipe(Schema.refine(Schema.is(Schema.Json), { expected: "JSON value" }))

export const JsonObject = Schema.Record(Schema.String, Json)

interface MessageRules<Field> {
  /** Optional fields whose zero value differs from their absence. */
  readonly presence?: ReadonlyArray<Field>
  /** Members of a oneof: exactly one must be set. */
  readonly oneOf?: ReadonlyArray<Field>
  /** The field in which `null` is a value. */
  readonly nullable?: Field
  /** Zero values of required fields that a peer may omit. */
  readonly defaults?: Readonly<Record<string, unknown>>
}

interface Spelling {
  readonly name: string
  readonly isUnset: ((value: unknown) => boolean) | undefined
}

/** For each kind of field, whether a value is that kind's zero. Another kind's zero is a mistake, not an absence. */
const zeroTests: Partial<Record<SchemaAST.AST["_tag"], (value: unknown) => boolean>> = {
  String: (value) => value === "",
  Boolean: (value) => value === false,
  Number: (value) => value === 0,
  Arrays: (value) => Array.isArray(value) && value.length === 0
}

/** What a message of these fields decodes to. An alias of this keeps its name in hovers, errors and declarations. */
export type MessageOf<Fields extends Schema.Struct.Fields> = {
  [Name in keyof Schema.Struct<Fields>["Type"]]: Schema.Struct<Fields>["Type"][Name]
}

/** A protobuf message: snake_case names are read too, and unknown, null and zero-valued fields are dropped. */
export const protoMessage = <const Fields extends Record<string, Schema.Codec<unknown, unknown>>>(
  fields: Fields,
  { presence = [], oneOf = [], nullable, defaults }: MessageRules<keyof Fields & string> = {}
): Schema.Codec<Schema.Struct<Fields>["Type"], unknown> => {
  const spellings = new Map<string, Spelling>()
  for (const [name, field] of Object.entries(fields)) {
    const keepsZero = !SchemaAST.isOptional(field.ast) || presence.includes(name) || oneOf.includes(name)
    const spelling = { name, isUnset: keepsZero ? undefined : zeroTests[field.ast._tag] }
    spellings.set(name, spelling).set(camelToSnake(name), spelling)
  }
  const struct: Schema.Codec<Schema.Struct<Fields>["Type"], unknown> = Schema.make(Schema.Struct(fields).ast)
  const exactlyOne = Schema.makeFilter((value: object) => {
    let set = 0
    for (const member of oneOf) if (member in value) set++
    return set === 1 || `Expected exactly one of ${oneOf.join(", ")}`
  })
  return lenient(oneOf.length === 0 ? struct : struct.check(exactlyOne), (input) => {
    if (!Predicate.isObject(input)) return input
    const output: Record<string, unknown> = defaults ? { ...defaults } : {}
    for (const key in input) {
      const field = spellings.get(key)
      const value = input[key]
      if (field === undefined || value === undefined || (value === null && key !== nullable)) continue
      if (!field.isUnset?.(value)) output[field.name] = value
    }
    return output
  })
}

/** A message of which exactly one field is set. */
export const protoOneOf = <const Fields extends Record<string, Schema.Codec<unknown, unknown>>>(
  fields: Fields
) => protoMessage(fields, { oneOf: Object.keys(fields) })

/** An enum, read by name or number. `names[0]` has the number `first`. */
export const protoEnum = <const Names extends ReadonlyArray<string>>(
  names: Names,
  first: number
): Schema.Codec<Names[number], unknown> =>
  lenient(Schema.Literals(names), (input) =>
    typeof input === "number" ? (names[input - first] ?? input) : input
  )

/** An int32 within `minimum..maximum`, read from a number or a numeric string. */
export const protoInt = (minimum: number, maximum = 2 ** 31 - 1) =>
  lenient(Schema.Int.check(Schema.isBetween({ minimum, maximum })), (input) =>
    typeof input === "string" && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(input) ? Number(input) : input
  )

const isPaddedBase64 = (text: string) => {
  const padding = text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0
  // Decoding is many times quicker than a regular expression. The length shows any white space that it skipped.
  return Result.getOrUndefined(Result.try(() => atob(text).length)) === (text.length / 4) * 3 - padding
}

/** Bytes as padded standard base64; URL-safe and unpadded input is rewritten to that. */
export const Base64 = lenient(
  Schema.String.check(Schema.makeFilter((text) => isPaddedBase64(text) || "Expected base64")),
  (input) =>
    typeof input === "string"
      ? input
          .replaceAll("-", "+")
          .replaceAll("_", "/")
          .padEnd(Math.ceil(input.length / 4) * 4, "=")
      : input
)

const rfc3339 =
  /^(\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01]))T((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/

// A Date rolls 30 February over into March, which is how a day that the month lacks shows.
const monthHas = (date: string, day = Number(date.slice(8))) =>
  day <= 28 || new Date(date).getUTCDate() === day

const isTimestamp = (text: string) => text.endsWith("Z") && rfc3339.test(text) && monthHas(text.slice(0, 10))

const inUtc = (input: unknown) => {
  if (typeof input !== "string" || input.endsWith("Z")) return input
  const [, date, time, fraction = "", offset] = rfc3339.exec(input) ?? []
  const instant = new Date(`${date}T${time}${offset}`)
  return isTimestamp(`${date}T${time}Z`) && !Number.isNaN(instant.getTime())
    ? `${instant.toISOString().slice(0, 19)}${fraction}Z`
    : input
}

/** An RFC 3339 time in UTC, keeping up to nine fraction digits. */
export const Timestamp = lenient(
  Schema.String.check(
    Schema.makeFilter((text) => isTimestamp(text) || "Expected a time such as 2026-01-31T09:30:00Z")
  ),
  inUtc
)

/** The first whole millisecond that is not before `timestamp`. */
export const ceilToMillis = (timestamp: string) =>
  Date.parse(timestamp) + (/\.\d{3}0*[1-9]/.test(timestamp) ? 1 : 0)

/** Ids reach SQL columns, which can hold neither NUL nor half a surrogate pair. */
export const Id = Schema.NonEmptyString.check(
  Schema.makeFilter(
    (id) => (id.isWellFormed() && !id.includes("\0")) || "Expected well-formed text without NUL"
  )
)

export const optionalString = Schema.optionalKey(Schema.String)
export const optionalBoolean = Schema.optionalKey(Schema.Boolean)
export const optionalId = Schema.optionalKey(Id)
export const optionalStrings = Schema.optionalKey(Schema.Array(Schema.String))
export const optionalStruct = Schema.optionalKey(JsonObject)
