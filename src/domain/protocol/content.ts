/** Short ways to make parts and to read text back out of protocol values. */
import * as Arr from "effect/Array"
import * as Base64 from "effect/encoding/Base64"
import type * as Schema from "effect/Schema"
import {
  type Artifact,
  type Message,
  type Part,
  type StreamResponse,
  type Task,
  type TaskState,
  taskStates
} from "./index.ts"

/** What a message or artifact holds: text, a part, or several of them. */
export type Content = string | Part | ReadonlyArray<string | Part>

type PartDetails = Pick<Part, "mediaType" | "filename" | "metadata">

export const textPart = (text: string, details?: PartDetails): Part => ({ text, ...details })

export const dataPart = (data: Schema.Json, details?: PartDetails): Part => ({ data, ...details })

/** A file, given by its bytes or by where it can be fetched. */
export const filePart = (source: Uint8Array | URL, details?: PartDetails): Part =>
  source instanceof URL ? { url: source.href, ...details } : { raw: Base64.encode(source), ...details }

export const toParts = (content: Content): ReadonlyArray<Part> =>
  Arr.ensure(content).map((item) => (typeof item === "string" ? { text: item } : item))

const textOfParts = (parts: ReadonlyArray<Part>) => parts.map((part) => part.text ?? "").join("")

/** The text of a message or artifact. A task's text is that of its artifacts or, without any, of its status. */
export const textOf = (value: Task | Message | Artifact | StreamResponse): string => {
  if ("parts" in value) return textOfParts(value.parts)
  if ("status" in value) {
    const texts = (value.artifacts ?? []).map(textOf).filter((text) => text !== "")
    return texts.length > 0 ? texts.join("\n") : textOfParts(value.status.message?.parts ?? [])
  }
  const inner =
    value.task ?? value.message ?? value.artifactUpdate?.artifact ?? value.statusUpdate?.status.message
  return inner ? textOf(inner) : ""
}

/** A state as people write it, such as `input-required`. */
export const stateName = (state: TaskState) =>
  state.slice("TASK_STATE_".length).toLowerCase().replace("_", "-")

export const stateNamed = (name: string | undefined) => taskStates.find((state) => stateName(state) === name)
