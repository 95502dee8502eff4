/** The bytes of commits and snapshots, and the hash chain over them. */
import { hash } from "node:crypto"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler"
import { CommitBody, commitFormat } from "../../domain/task/events.ts"
import { FoldJson, fromJson, toJson } from "../../domain/task/fold.ts"
import type { Head } from "../../domain/task/row.ts"
import type { Snapshot } from "../../ports/store/task-store.ts"
import { countValues } from "../../support/json-size.ts"

/** SHA-256, in hex, of the previous commit's hash followed by this one's body, and the body's size. */
export const chainLink = (previous: string, body: string) => ({
  hash: hash("sha256", previous + body),
  bytes: Buffer.byteLength(body)
})

/** `events` are serialised already: the writer weighs each as it decides. */
export const commitBody = (id: string, at: string, events: ReadonlyArray<string>) =>
  `{"format":${commitFormat},"id":"${id}","at":"${at}","events":[${events.join(",")}]}`

/** The JSON values that a commit has besides its events. */
export const envelopeValues = countValues(commitBody("", "", []))

const parse = (text: string) => Result.getOrUndefined(Result.try((): unknown => JSON.parse(text)))

const formatOf = (body: unknown) => (Predicate.hasProperty(body, "format") ? body.format : undefined)

/** For each older format, what makes a parsed body one of the next format. The stored bytes stay as they are. */
type Upcasters = Readonly<Record<number, (body: object) => object>>

/** Gives `undefined` for a body that is damaged or of a newer format. */
const reader = <A>(schema: Schema.Codec<A, unknown>, upcasters: Upcasters) => {
  const stored = Schema.toType(schema)
  SchemaJITCompiler.enable(stored.ast)
  const isValid = Schema.is(stored)
  const upcast = (body: unknown): unknown => {
    const format = formatOf(body)
    const next = typeof format === "number" ? upcasters[format] : undefined
    return next && Predicate.isObject(body) ? upcast(next(body)) : body
  }
  return (text: string): A | undefined => {
    const body = upcast(parse(text))
    return isValid(body) ? body : undefined
  }
}

// Format 2 only adds events and optional fields, to commits and snapshots alike.
const fromFormat1 = (body: object) => ({ ...body, format: 2 })

export const readCommitBody = reader(CommitBody, { 1: fromFormat1 })

const snapshotFormat = 2

/** Marks a snapshot as an outline (see snapshot-policy.ts). `keeps` is the most that a list can show from it. */
const Outline = Schema.Struct({
  keeps: Schema.Literals(["history", "status", "nothing"]),
  logValues: Schema.Int
})
export type Outline = typeof Outline.Type

export const readSnapshotBody = reader(
  Schema.Struct({
    format: Schema.Literal(snapshotFormat),
    hash: Schema.String,
    logBytes: Schema.Int,
    outline: Schema.optionalKey(Outline),
    fold: FoldJson
  }),
  { 1: fromFormat1 }
)

const isNewerThan = (format: number) => (body: string) => Number(formatOf(parse(body))) > format

/** Whether a body that cannot be read was written by a newer release, as opposed to being damaged. */
export const isNewerCommit = isNewerThan(commitFormat)
export const isNewerSnapshot = isNewerThan(snapshotFormat)

export const snapshotOf = ({ fold, hash, logBytes }: Head, outline?: Outline): Snapshot => ({
  version: fold.version,
  body: JSON.stringify({ format: snapshotFormat, hash, logBytes, outline, fold: toJson(fold) })
})

/** `undefined` for a snapshot that cannot be used. It is only a projection: the log can stand in for it. */
export const readSnapshot = ({
  version,
  body
}: Snapshot): (Head & { readonly outline?: Outline | undefined }) | undefined => {
  const stored = readSnapshotBody(body)
  if (stored?.fold.version !== version) return undefined
  const { hash, logBytes, outline } = stored
  return {
    fold: fromJson(stored.fold),
    hash,
    logBytes,
    logValues: outline?.logValues ?? countValues(body),
    outline
  }
}

const outlineStart = /^\{"format":\d+,"hash":"\w*","logBytes":\d+,"outline":/

/** Tells without parsing the body. */
export const isOutline = ({ body }: Snapshot) => outlineStart.test(body)
