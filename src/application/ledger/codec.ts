/** The bytes of commits and snapshots, and the hash chain over them. */
import { hash } from "node:crypto"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler"
import { CommitBody, formatVersion } from "../../domain/task/events.ts"
import { FoldJson, fromJson, toJson } from "../../domain/task/fold.ts"
import type { Head } from "../../domain/task/row.ts"
import type { Snapshot } from "../../ports/store/task-store.ts"

const scratch = Buffer.allocUnsafeSlow(64 * 1024)

/**
 * SHA-256, in hex, of the previous commit's hash followed by this one's body, and the body's size. Going through the
 * text costs more than hashing it, so it is done once for both.
 */
export const chainLink = (previous: string, body: string) => {
  const mostBytes = 3 * (previous.length + body.length)
  const buffer = mostBytes <= scratch.length ? scratch : Buffer.allocUnsafe(mostBytes)
  const start = buffer.write(previous)
  const bytes = buffer.write(body, start)
  return { hash: hash("sha256", buffer.subarray(0, start + bytes)), bytes }
}

/** `events` are serialised already: the writer weighs each as it decides. */
export const commitBody = (id: string, at: string, events: ReadonlyArray<string>) =>
  `{"format":${formatVersion},"id":"${id}","at":"${at}","events":[${events.join(",")}]}`

const reader = <A>(schema: Schema.Codec<A, unknown>) => {
  const stored = Schema.toType(schema)
  SchemaJITCompiler.enable(stored.ast)
  const isValid = Schema.is(stored)
  return (text: string): A | undefined => {
    const value = Result.getOrUndefined(Result.try((): unknown => JSON.parse(text)))
    return isValid(value) ? value : undefined
  }
}

/** `undefined` for a body that is damaged or of another format. */
export const readCommitBody = reader(CommitBody)

const readSnapshotBody = reader(
  Schema.Struct({
    format: Schema.Literal(formatVersion),
    hash: Schema.String,
    logBytes: Schema.Int,
    fold: FoldJson
  })
)

export const snapshotOf = ({ fold, hash, logBytes }: Head): Snapshot => ({
  version: fold.version,
  body: JSON.stringify({ format: formatVersion, hash, logBytes, fold: toJson(fold) })
})

/** `undefined` for a snapshot that cannot be used. It is only a projection: the log can stand in for it. */
export const readSnapshot = ({ version, body }: Snapshot): Head | undefined => {
  const stored = readSnapshotBody(body)
  return stored?.fold.version === version
    ? { fold: fromJson(stored.fold), hash: stored.hash, logBytes: stored.logBytes }
    : undefined
}
