/** Seeded ProtoJSON values of any message, in canonical form: no field holds its zero value unless that counts. */
import { ScalarType } from "@bufbuild/protobuf"
import { seeded } from "../../support/random.ts"

const words = ["a", "task-1", "é漢😀", "\uFEFFmarked", "line\nbreak\0", "x".repeat(200)]

export const sampler = (seed, { includes = () => true, nulls = true } = {}) => {
  const { pick, chance, below } = seeded(seed)
  const several = (make) => Array.from({ length: pick([1, 2]) }, make)
  const keyed = (make) => Object.fromEntries(several(() => [pick(words), make()]))

  const json = (depth) =>
    depth === 0 || chance(0.5)
      ? pick([nulls ? null : 1, true, false, 0, -1.5, 2 ** 53, "", [], {}, ...words])
      : pick([several, keyed])(() => json(depth - 1))

  const wellKnown = {
    Value: () => json(3),
    Struct: () => (chance(0.2) ? {} : keyed(() => json(2))),
    Timestamp: () => new Date(below(4e9) * 1000 + pick([1, 120, 999])).toISOString()
  }

  const value = (field, mayBeZero) => {
    if (field.message) return (wellKnown[field.message.name] ?? message)(field.message)
    if (field.enum) return pick(field.enum.values.slice(1)).name
    const [zero, ...others] = {
      [ScalarType.STRING]: ["", ...words],
      [ScalarType.BYTES]: ["", "AP/+", "aGk="],
      [ScalarType.BOOL]: [false, true],
      [ScalarType.INT32]: [0, 1, -1, 300, 2 ** 31 - 1]
    }[field.scalar]
    return pick(mayBeZero ? [zero, ...others] : others)
  }

  const filled = (field) => {
    if (field.fieldKind === "list") return several(() => value(field, true))
    if (field.fieldKind === "map") return keyed(() => value(field, true))
    return value(field, field.oneof !== undefined || field.proto.proto3Optional)
  }

  const message = (desc) =>
    Object.fromEntries(
      desc.members
        .map((member) => (member.kind === "oneof" ? pick(member.fields) : member))
        .filter((field) => includes(field) && chance(0.85))
        .map((field) => [field.jsonName, filled(field)])
    )

  return message
}
