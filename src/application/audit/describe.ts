/** Parts and events as text for people. */
import { failureClassOf } from "../../domain/protocol/extensions.ts"
import type { LogEvent } from "../../domain/task/events.ts"
import type { Part } from "../../domain/protocol/index.ts"
import { brief } from "./finding.ts"

export const words = (...all: ReadonlyArray<string | false | undefined>) => all.filter(Boolean).join(" ")

const attachment = ({ data, url, raw = "", filename, mediaType }: Part) =>
  data === undefined
    ? `[${words("file", filename, mediaType, url ?? `${Buffer.byteLength(raw, "base64")} bytes`)}]`
    : JSON.stringify(data)

export const contentOf = (parts: ReadonlyArray<Part>) =>
  parts.map((part) => part.text ?? attachment(part)).join("")

const quoted = ({ parts }: { readonly parts: ReadonlyArray<Part> }) => brief(contentOf(parts))

/** One short line. */
export const eventDetails = (event: LogEvent, version: number): string => {
  switch (event.type) {
    case "MessageAccepted":
      return words(version === 1 ? "TASK_STATE_SUBMITTED" : "TASK_STATE_WORKING", quoted(event.message))
    case "Claimed":
      return `by ${event.worker}, attempt ${event.attempt}`
    case "Released":
      return event.reason
    case "StatusChanged": {
      const { state, message } = event.status
      const failureClass = failureClassOf(event.status)
      return words(state, failureClass && `(${failureClass})`, message && quoted(message))
    }
    case "ArtifactUpdated":
      return words(
        event.artifact.artifactId,
        event.append ? "+=" : "=",
        quoted(event.artifact),
        event.reset && "(reset)",
        event.lastChunk && "(last)"
      )
    case "StepRecorded":
      return words(
        event.name,
        `in ${event.millis} ms`,
        event.value !== undefined && `= ${brief(event.value)}`
      )
    case "Replied":
      return quoted(event.message)
  }
}
