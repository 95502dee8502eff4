import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { invalidFields, type InvalidParams } from "./errors.ts"

const formatIssue = SchemaIssue.makeFormatterStandardSchemaV1()

const fieldPath = (path: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> = []) =>
  path
    .map((segment) => (typeof segment === "object" ? segment.key : segment))
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`))
    .join("")
    .replace(/^\./, "")

/** A decoder whose error names the field at fault; `whole` names the value itself. */
export const decoder = <A>(schema: Schema.Codec<A, unknown>, whole = "params") => {
  // Compiled on first use, which halves the cost. Where code may not be generated, it stays interpreted.
  SchemaJITCompiler.enable(schema.ast)
  const parse = SchemaParser.decodeUnknownResult(schema)
  const explain = (issue: SchemaIssue.Issue) =>
    invalidFields(
      formatIssue(issue).issues.map(({ path, message }) => ({
        field: fieldPath(path) || whole,
        description: message
      }))
    )
  return (input: unknown): Result.Result<A, InvalidParams> => Result.mapError(parse(input), explain)
}
