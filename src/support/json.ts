import * as Predicate from "effect/Predicate"

/** RFC 8785: members in the order of their UTF-16 code units, and every scalar as `JSON.stringify` writes it. */
export const canonicalJson = (value: unknown): string => {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`
  if (!Predicate.isObject(value)) return JSON.stringify(value ?? null)
  const members = Object.keys(value)
    .filter((name) => value[name] !== undefined)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonicalJson(value[name])}`)
  return `{${members.join(",")}}`
}

/** Looks no deeper than `depth`, so it is safe on a value that would overflow any other walk. */
export const isDeeperThan = (value: unknown, depth: number): boolean => {
  if (typeof value !== "object" || value === null) return false
  if (depth < 1) return true
  return (Array.isArray(value) ? value : Object.values(value)).some((inner) => isDeeperThan(inner, depth - 1))
}
