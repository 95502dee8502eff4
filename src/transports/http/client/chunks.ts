/**
 * Reads a run of text chunks for a fraction of the price. An event that is, character for character, the last one
 * with another string for its text needs no parsing or validating beyond that string.
 */
import type { Part, StreamResponse, TaskArtifactUpdateEvent } from "../../../domain/protocol/index.ts"
import { jsonOf } from "./errors.ts"

export interface ChunkTemplate {
  /** What stands before and after the text's string. */
  readonly head: string
  readonly tail: string
  readonly update: TaskArtifactUpdateEvent
  /** The part, if it has more than its text. A bare one is made as a literal, which is far cheaper to keep. */
  readonly labelled: Part | undefined
}

const textKey = '"text":'

export const templateOf = (data: string, { artifactUpdate: update }: StreamResponse) => {
  const part = update?.artifact.parts[0]
  if (!update?.append || update.artifact.parts.length > 1 || part?.text === undefined) return undefined
  // Within a JSON string a quote is escaped, so the one place where the key appears is the part's.
  const key = data.indexOf(textKey)
  const start = data.indexOf('"', key + textKey.length)
  const literal = JSON.stringify(part.text)
  if (key < 0 || !data.startsWith(literal, start) || data.includes(textKey, start)) return undefined
  const labelled = Object.keys(part).length > 1 ? part : undefined
  return { head: data.slice(0, start), tail: data.slice(start + literal.length), update, labelled }
}

export const chunkLike = (
  { head, tail, update, labelled }: ChunkTemplate,
  data: string
): StreamResponse | undefined => {
  const end = data.length - tail.length
  // Comparing slices is several times as fast as `startsWith` at this length.
  if (data.slice(0, head.length) !== head || data.slice(end) !== tail) return undefined
  const text = jsonOf(data.slice(head.length, end))
  if (typeof text !== "string") return undefined
  const parts = [labelled ? { ...labelled, text } : { text }]
  return { artifactUpdate: { ...update, artifact: { ...update.artifact, parts } } }
}
