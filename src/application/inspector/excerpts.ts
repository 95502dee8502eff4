/** Cutting what may be of any length down to what a page can show. */
import type { Message, Part } from "../../domain/protocol/index.ts"
import { clip } from "../../support/text.ts"
import type { Excerpt, Latest } from "./reports.ts"

/** The first chunks that hold so many characters between them. */
const enough = (chunks: ReadonlyArray<string>, length: number) => {
  let left = length
  return chunks.slice(0, chunks.findIndex((chunk) => (left -= chunk.length) <= 0) + 1)
}

/** The end is kept too, since that is where an artifact grows. The middle is never joined. */
export const excerpt = (chunks: ReadonlyArray<string>, length: number): Excerpt => {
  const whole = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
  if (whole <= length) return { head: chunks.join(""), omitted: 0, tail: "" }
  const half = Math.floor(length / 2)
  return {
    head: enough(chunks, half).join("").slice(0, half).toWellFormed(),
    omitted: whole - 2 * half,
    tail: enough(chunks.toReversed(), half).reverse().join("").slice(-half).toWellFormed()
  }
}

export const latest = <A>(items: ReadonlyArray<A>, count: number): Latest<A> => ({
  omitted: Math.max(0, items.length - count),
  items: items.slice(-count)
})

export const mapLatest = <A, B>({ omitted, items }: Latest<A>, change: (item: A) => B): Latest<B> => ({
  omitted,
  items: items.map(change)
})

/** So many items, with the one at `index` in the middle if there is room on both sides. */
export const around = <A>(items: ReadonlyArray<A>, index: number, count: number) => {
  const start = Math.max(0, Math.min(index - Math.floor(count / 2), items.length - count))
  return items.slice(start, start + count)
}

export const indented = (value: unknown, length: number) =>
  excerpt([JSON.stringify(value, undefined, 2)], length)

const captionOf = ({ filename, data, url, raw, mediaType = "A file" }: Part) =>
  filename ?? url ?? (raw === undefined ? JSON.stringify(data) : mediaType)

/** Its first text, or else what it holds instead. */
export const titleOf = ({ parts }: Message) =>
  clip(parts.find(({ text }) => text?.trim())?.text ?? parts.map(captionOf).find(Boolean) ?? "", 160)
