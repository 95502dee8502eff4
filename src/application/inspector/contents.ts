/** A task's messages and artifacts as blocks for a page. */
import type { Part, Task } from "../../domain/protocol/index.ts"
import { clip } from "../../support/text.ts"
import { excerpt, latest, mapLatest } from "./excerpts.ts"
import type { Block, Contents } from "./reports.ts"

const most = { messages: 30, artifacts: 20, blocks: 24, characters: 200_000, charactersInBlock: 8_000 }

const previewBytes = 600

/** The types that a browser may draw. SVG is not among them: it can hold a script. */
export const isPicture = ({ mediaType = "" }: Part) => /^image\/(png|jpeg|gif|webp)$/i.test(mediaType)

const isReadable = ({ mediaType = "" }: Part) => /^text\/|[/+](json|xml|yaml)(;|$)/i.test(mediaType)

const isChunk = (part: Part) => part.text !== undefined && part.filename === undefined

/** A part, or text that was streamed in chunks and reads as one. */
type Run = [Part, ...Array<Part>]

const runsOf = (parts: ReadonlyArray<Part>) => {
  const runs: Array<Run> = []
  for (const part of parts) {
    const run = runs.at(-1)
    if (run && isChunk(part) && isChunk(run[0])) run.push(part)
    else runs.push([part])
  }
  return latest(runs, most.blocks)
}

const indented = (value: unknown, length: number) => excerpt([JSON.stringify(value, undefined, 2)], length)

const blockOf = (run: Run, length: number, numberOf: (file: Part) => number): Block => {
  const [part] = run
  const name = clip(part.filename ?? "")
  const mediaType = clip(part.mediaType ?? "")
  if (part.text !== undefined) {
    const chunks = run.map(({ text = "" }) => text)
    return { kind: "text", name, text: excerpt(chunks, length) }
  }
  if (part.url !== undefined) return { kind: "link", name, mediaType, url: excerpt([part.url], length) }
  if (part.raw === undefined) return { kind: "data", name, text: indented(part.data, length) }
  const bytes = Buffer.byteLength(part.raw, "base64")
  const start = Buffer.from(part.raw.slice(0, (previewBytes * 4) / 3), "base64")
  const preview = isReadable(part) ? `${start.toString()}${bytes > previewBytes ? "…" : ""}` : undefined
  return { kind: "file", name, mediaType, number: numberOf(part), bytes, isPicture: isPicture(part), preview }
}

export const contentsOf = (task: Task, numberOf: (file: Part) => number): Contents => {
  const { history = [], status, metadata } = task
  const withRuns = <A extends { readonly parts: ReadonlyArray<Part> }>(holder: A) => ({
    ...holder,
    runs: runsOf(holder.parts)
  })
  const said = status.message ? [...history, status.message] : history
  const messages = mapLatest(latest(said, most.messages), withRuns)
  const artifacts = mapLatest(latest(task.artifacts ?? [], most.artifacts), withRuns)

  const count = [...messages.items, ...artifacts.items].reduce((sum, { runs }) => sum + runs.items.length, 1)
  const length = Math.min(most.charactersInBlock, most.characters / count)
  const show = (run: Run) => blockOf(run, length, numberOf)
  return {
    messages: mapLatest(messages, ({ role, runs }) => ({
      isUsers: role === "ROLE_USER",
      blocks: mapLatest(runs, show)
    })),
    artifacts: mapLatest(artifacts, ({ artifactId, name = artifactId, description = "", parts, runs }) => ({
      name: clip(name),
      description: clip(description),
      parts: parts.length,
      blocks: mapLatest(runs, show)
    })),
    metadata: metadata && indented(metadata, length)
  }
}
