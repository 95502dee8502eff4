/**
 * Schemas that take more than one spelling of a value. All rewriting is lifted to the outermost one, so that what is
 * left to check holds no transformation and compiles to a single function.
 */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaGetter from "effect/SchemaGetter"

/** Gives the usual spelling of a value. What it cannot read it leaves for the schema to refuse. */
export type Respell = (input: unknown) => unknown

/** The rewriting that `ast` asks for, itself or for the items of its list or map. */
export const respellingOf = (ast: SchemaAST.AST): Respell | undefined => {
  const step = ast.encoding?.[0].transformation.decode
  if (typeof step === "object" && step._tag === "Transform") return step.transform
  const item = SchemaAST.isArrays(ast)
    ? ast.rest[0]
    : SchemaAST.isObjects(ast)
      ? ast.indexSignatures[0]?.type
      : undefined
  const respell = item && respellingOf(item)
  if (respell === undefined) return undefined
  return SchemaAST.isArrays(ast)
    ? (input) => (Array.isArray(input) ? input.map(respell) : input)
    : (input) => (Predicate.isObject(input) ? Record.map(input, respell) : input)
}

/** `respell` runs first, then what `schema` itself rewrites, and then its checks. */
export const lenient = <S extends Schema.Codec<unknown, unknown>>(
  schema: S,
  respell: Respell
): Schema.Codec<S["Type"], unknown> => {
  const target: Schema.Codec<S["Type"], unknown> = Schema.toType(schema)
  const inner = respellingOf(schema.ast)
  return Schema.Unknown.pipe(
    Schema.decodeTo(target, {
      decode: SchemaGetter.transform(inner ? (input) => inner(respell(input)) : respell),
      encode: SchemaGetter.passthrough()
    })
  )
}
