/**
 * Reads a run of text chunks for a fraction of the price. An event that is, character for character, the last one
 * with another string for its text needs no parsing or validating beyond that string.
 */
import * as Result from "effect/Result"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import { jsonOf } from "./client-errors.ts"

type Read<E> = (data: string) => Result.Result<StreamResponse, E>

const textKey = '"text":'

const templateOf = (data: string, { artifactUpdate }: StreamResponse) => {
  const part = artifactUpdate?.artifact.parts[0]
  if (!artifactUpdate?.append || artifactUpdate.artifact.parts.length > 1 || part?.text === undefined)
    return undefined
  // Within a JSON string a quote is escaped, so the one place where the key appears is the part's.
  const key = data.indexOf(textKey)
  const start = data.indexOf('"', key + textKey.length)
  const literal = JSON.stringify(part.text)
  if (key < 0 || !data.startsWith(literal, start) || data.includes(textKey, start)) return undefined
  const [head, tail] = [data.slice(0, start), data.slice(start + literal.length)]

  return (next: string): StreamResponse | undefined => {
    // Comparing slices is several times as fast as `startsWith` at this length.
    if (next.slice(0, start) !== head || next.slice(-tail.length) !== tail) return undefined
    const text = jsonOf(next.slice(start, -tail.length))
    if (typeof text !== "string") return undefined
    return {
      artifactUpdate: {
        ...artifactUpdate,
        artifact: { ...artifactUpdate.artifact, parts: [{ ...part, text }] }
      }
    }
  }
}

export const reusingChunks = <E>(read: Read<E>): Read<E> => {
  let template: ReturnType<typeof templateOf>
  return (data) => {
    const alike = template?.(data)
    if (alike) return Result.succeed(alike)
    const result = read(data)
    if (Result.isSuccess(result)) template = templateOf(data, result.success) ?? template
    return result
  }
}
