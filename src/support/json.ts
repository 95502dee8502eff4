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

/** The digits that count, so that `1.50`, `15e-1` and `1.5` are the same. */
const significantDigits = (number: string) =>
  number
    .replace(/e.*|\D/gi, "")
    .replace(/^0+/, "")
    .replace(/(?<!0)0+$/, "")

/** A fraction is rounded as every reader of JSON rounds it. An integer has to keep its digits, and no number its size. */
const isKept = (number: number, source: string) => {
  const written = significantDigits(source)
  if (!Number.isFinite(number) || number === 0) return written === ""
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER || written === significantDigits(String(number))
}

/** `JSON.parse`, except that a number which JavaScript cannot hold is what `inexact` makes of its text. */
export const parseExactly = (text: string, inexact: (source: string) => unknown): unknown =>
  JSON.parse(text, (_, value: unknown, { source = "" }: { readonly source?: string } = {}) =>
    typeof value === "number" && !isKept(value, source) ? inexact(source) : value
  )
