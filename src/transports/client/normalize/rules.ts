/** What the rewrites of results and cards are made of. Each leaves what it cannot read for the schema to refuse. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { decoder } from "../../../domain/protocol/decode.ts"
import { JsonObject } from "../../../domain/protocol/protojson.ts"
import { type Fields, object, type Rewrite } from "../../v03/loose.ts"

const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())

/** A protocol object, with its names in camelCase and without its nulls. */
export const struct = (rewrite: (fields: Fields) => unknown): Rewrite =>
  object((fields) => rewrite(Record.mapKeys(Record.filter(fields, Predicate.isNotNullish), camelCase)))

/** A list without the items that are rewritten to nothing. A lone item counts as a list of one. */
export const items =
  (rewrite: (item: unknown, index: number) => unknown) =>
  (input: unknown): ReadonlyArray<unknown> =>
    (Array.isArray(input) ? input : [input])
      .filter(Predicate.isNotNullish)
      .map(rewrite)
      .filter(Predicate.isNotUndefined)

/** For what a call can do without: a flawed value is left out. */
export const ifValid = <A>(schema: Schema.Codec<A, unknown>, rewrite: Rewrite = (input) => input) => {
  const decode = decoder(schema)
  return (input: unknown) => (input === undefined ? undefined : Result.getOrUndefined(decode(rewrite(input))))
}

export const text = (input: unknown) =>
  typeof input === "string" ? input : typeof input === "number" ? String(input) : undefined

export const texts = items(text)

export const flag = (input: unknown) => (input === undefined ? undefined : input === true || input === "true")

export const jsonObject = ifValid(JsonObject)

/** A name without what its spellings differ in, so that `input_required` and `Input-Required` are one. */
export const bareName = (input: unknown) =>
  text(input)
    ?.toLowerCase()
    .replace(/[^a-z\d]/g, "") ?? ""
