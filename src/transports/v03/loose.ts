/**
 * Rewriting JSON that nobody has checked yet. What has the wrong type passes through untouched,
 * for the 1.0 decoder to refuse: reading 0.3 never fails, and nothing is validated twice.
 */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"

export type Fields = Readonly<Record<string, unknown>>
export type Rewrite = (input: unknown) => unknown

/** One type in both directions. `read` gives undecoded 1.0. */
export interface Codec<A> {
  readonly read: Rewrite
  readonly write: (value: A) => unknown
}

export const asIs = <A>(value: A) => value

export const object =
  (rewrite: (fields: Fields) => unknown): Rewrite =>
  (input) =>
    Predicate.isObject(input) ? rewrite(input) : input

export const list =
  (rewrite: Rewrite): Rewrite =>
  (input) =>
    Array.isArray(input) ? input.map(rewrite) : input

export const values = (rewrite: Rewrite): Rewrite => object((fields) => Record.map(fields, rewrite))

/** Reads names that `spellings` give for 1.0's. */
export const respell = (...spellings: ReadonlyArray<Readonly<Record<string, string>>>): Rewrite => {
  const names = new Map<unknown, string>(
    spellings.flatMap((spelling) => Object.entries(spelling).map(([name, spelled]) => [spelled, name]))
  )
  return (input) => names.get(input) ?? input
}
