/**
 * Straight between protobuf bytes and ProtoJSON values, led by a descriptor. The library's own route goes through
 * message objects and reflection, at over twice the cost. Whether a value makes sense is for the Schemas to say.
 */
import type { DescField, DescMessage } from "@bufbuild/protobuf"
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire"
import { FeatureSet_FieldPresence as Presence } from "@bufbuild/protobuf/wkt"
import * as Predicate from "effect/Predicate"
import { assignProperty } from "effect/Record"
import { enumCodec, Reader, scalarCodec, text, type ValueCodec } from "./scalars.ts"
import { type Fields, wellKnown } from "./well-known.ts"

interface FieldCodec {
  readonly name: string
  readonly tag: number
  readonly write: (writer: BinaryWriter, value: unknown) => void
  readonly read: (reader: Reader, into: Fields, depth: number) => void
}

export class TooDeep extends Error {}

const tagOf = (number: number, { wireType }: ValueCodec) => (number << 3) | wireType

const singular = (name: string, number: number, codec: ValueCodec, keepsZero = false): FieldCodec => {
  const tag = tagOf(number, codec)
  return {
    name,
    tag,
    write: (writer, value) => {
      if (keepsZero || value !== codec.zero) codec.write(writer.uint32(tag), value)
    },
    read: (reader, into, depth) => {
      into[name] = codec.read(reader, depth, into[name])
    }
  }
}

/** Of a oneof's members, the last on the wire counts. */
const exclusive = (field: FieldCodec, members: ReadonlyArray<string>): FieldCodec => ({
  ...field,
  read: (reader, into, depth) => {
    for (const key in into) if (key !== field.name && members.includes(key)) delete into[key]
    field.read(reader, into, depth)
  }
})

/** Never packed: only lists of numbers are, and no message here carries one. */
const repeated = (name: string, number: number, codec: ValueCodec): FieldCodec => {
  const tag = tagOf(number, codec)
  return {
    name,
    tag,
    write: (writer, items) => {
      if (Array.isArray(items)) for (const item of items) codec.write(writer.uint32(tag), item)
    },
    read: (reader, into, depth) => {
      reader.countValue()
      const items = (into[name] ??= [])
      if (Array.isArray(items)) items.push(codec.read(reader, depth))
    }
  }
}

const keyed = (name: string, number: number, codec: ValueCodec): FieldCodec => {
  const entry = messageOf([singular("key", 1, text), singular("value", 2, codec)])
  const tag = tagOf(number, entry)
  return {
    name,
    tag,
    write: (writer, map) => {
      if (!Predicate.isObject(map)) return
      for (const key in map)
        if (map[key] !== undefined) entry.write(writer.uint32(tag), { key, value: map[key] })
    },
    read: (reader, into, depth) => {
      reader.countValue()
      const { key, value = codec.zero ?? null } = entry.read(reader, depth)
      const map = (into[name] ??= {})
      if (Predicate.isObject(map)) assignProperty(map, Predicate.isString(key) ? key : "", value)
    }
  }
}

const fieldCodec = (field: DescField): FieldCodec => {
  const { jsonName: name, number, oneof } = field
  const codec = field.message
    ? nestedCodec(field.message)
    : field.enum
      ? enumCodec(field.enum)
      : scalarCodec(field.scalar)
  if (field.fieldKind === "list") return repeated(name, number, codec)
  if (field.fieldKind === "map") return keyed(name, number, codec)
  const plain = singular(name, number, codec, field.presence === Presence.EXPLICIT)
  const members = oneof?.fields.map(({ jsonName }) => jsonName)
  return members ? exclusive(plain, members) : plain
}

/** `fields` may be filled in afterwards, which is how a message comes to hold itself. */
const messageOf = (fields: ReadonlyArray<FieldCodec>) => {
  const writeFields = (writer: BinaryWriter, message: unknown) => {
    if (!Predicate.isObject(message)) return
    for (const field of fields) {
      const value = message[field.name]
      if (value !== undefined) field.write(writer, value)
    }
  }
  const readFields = (reader: Reader, end: number, depth: number, into: Fields) => {
    if (depth < 0) throw new TooDeep("Nested too deep")
    while (reader.pos < end) {
      const tag = reader.uint32()
      const field = fields.find((each) => each.tag === tag)
      if (field) field.read(reader, into, depth)
      else if (tag >>> 3 === 0) throw new Error("a field has the number 0")
      else reader.skip(tag & 7, tag >>> 3)
    }
    if (reader.pos > end) throw new Error("a field runs past the end of its message")
    return into
  }
  return {
    wireType: WireType.LengthDelimited,
    writeFields,
    readFields,
    write: (writer: BinaryWriter, message: unknown) => {
      writeFields(writer.fork(), message)
      writer.join()
    },
    // A message that occurs twice is merged.
    read: (reader: Reader, depth: number, earlier?: unknown) =>
      readFields(reader, reader.uint32() + reader.pos, depth - 1, Predicate.isObject(earlier) ? earlier : {})
  }
}

const compiled = new WeakMap<DescMessage, ReturnType<typeof messageOf>>()

const compile = (desc: DescMessage) => {
  const known = compiled.get(desc)
  if (known) return known
  const fields: Array<FieldCodec> = []
  const codec = messageOf(fields)
  compiled.set(desc, codec)
  fields.push(...desc.fields.map(fieldCodec))
  return codec
}

const nestedCodec = (desc: DescMessage): ValueCodec => {
  const codec = compile(desc)
  const form = wellKnown[desc.typeName]
  return form
    ? {
        wireType: codec.wireType,
        write: (writer, json) => codec.write(writer, form.toFields(json)),
        read: (reader, depth) => form.toJson(codec.read(reader, depth))
      }
    : codec
}

export interface Codec {
  readonly encode: (message: unknown) => Buffer
  /** Throws on bytes that are not this message, and `TooDeep` or `TooManyValues` only on JSON past these limits. */
  readonly decode: (bytes: Uint8Array, jsonDepth?: number, jsonValues?: number) => Fields
}

/** Growing a new writer costs more than filling it, so one is kept, unless it has grown large. */
let spare: BinaryWriter | undefined
const spareBytes = 2 ** 16

/** One level of JSON is a Value, its Struct and that Struct's entry. */
const messagesPerLevel = 3

export const codecOf = (desc: DescMessage): Codec => {
  const { writeFields, readFields } = compile(desc)
  return {
    encode: (message) => {
      const writer = spare ?? new BinaryWriter()
      spare = undefined
      writeFields(writer, message)
      const bytes = writer.finish()
      if (bytes.length < spareBytes) spare = writer
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    },
    decode: (bytes, jsonDepth = 500, jsonValues = Infinity) => {
      const reader = new Reader(bytes)
      reader.valuesLeft = jsonValues
      return readFields(reader, bytes.length, jsonDepth * messagesPerLevel, {})
    }
  }
}
