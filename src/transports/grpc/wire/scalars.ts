/** Scalars and enums, between the wire and their ProtoJSON form. */
import { type DescEnum, ScalarType } from "@bufbuild/protobuf"
import { BinaryReader, type BinaryWriter, WireType } from "@bufbuild/protobuf/wire"
import { found } from "./declare.ts"

export class TooManyValues extends Error {}

/** Counts the JSON values that are built from it: one for each item of a list and each entry of a map. */
export class Reader extends BinaryReader {
  valuesLeft = Infinity

  countValue(): void {
    if (--this.valuesLeft < 0) throw new TooManyValues("Too many values")
  }
}

export interface ValueCodec {
  readonly wireType: WireType
  /** What a field without presence leaves unwritten. */
  readonly zero?: unknown
  readonly write: (writer: BinaryWriter, value: unknown) => void
  /** `depth` is how many more messages may nest; `earlier` is what the field held before. */
  readonly read: (reader: Reader, depth: number, earlier?: unknown) => unknown
}

export const text: ValueCodec = {
  wireType: WireType.LengthDelimited,
  zero: "",
  write: (writer, value) => writer.string(String(value)),
  read: (reader) => reader.string(true)
}

const scalars: Partial<Record<ScalarType, ValueCodec>> = {
  [ScalarType.STRING]: text,
  [ScalarType.BYTES]: {
    wireType: WireType.LengthDelimited,
    zero: "",
    write: (writer, value) => writer.bytes(Buffer.from(String(value), "base64")),
    read: (reader) => Buffer.from(reader.bytes()).toString("base64")
  },
  [ScalarType.BOOL]: {
    wireType: WireType.Varint,
    zero: false,
    write: (writer, value) => writer.bool(value === true),
    read: (reader) => reader.bool()
  },
  [ScalarType.INT32]: {
    wireType: WireType.Varint,
    zero: 0,
    write: (writer, value) => writer.int32(Number(value)),
    read: (reader) => reader.int32()
  },
  // Only ever a count of seconds, which a number holds exactly.
  [ScalarType.INT64]: {
    wireType: WireType.Varint,
    zero: 0,
    write: (writer, value) => writer.int64(Number(value)),
    read: (reader) => Number(reader.int64())
  },
  [ScalarType.DOUBLE]: {
    wireType: WireType.Bit64,
    zero: 0,
    write: (writer, value) => writer.double(Number(value)),
    read: (reader) => reader.double()
  }
}

export const scalarCodec = (type: ScalarType) => found(scalars[type], ScalarType[type])

/** A number that has no name stays a number. */
export const enumCodec = ({ values, value: byNumber }: DescEnum): ValueCodec => {
  const numbers = new Map<unknown, number>(values.map(({ name, number }) => [name, number]))
  return {
    wireType: WireType.Varint,
    zero: byNumber[0]?.name,
    write: (writer, value) => writer.int32(numbers.get(value) ?? Number(value)),
    read: (reader) => {
      const number = reader.int32()
      return byNumber[number]?.name ?? number
    }
  }
}
