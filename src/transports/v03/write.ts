/** Tasks, messages and updates from 1.0 to 0.3. A field that is `undefined` is to be left out. */
import * as Predicate from "effect/Predicate"
import type {
  Artifact,
  Message,
  Part,
  StreamResponse,
  Task,
  TaskStatus
} from "../../domain/protocol/index.ts"
import { type Form, protoStates, roles, states, wrappedData } from "./names.ts"

const structOf = ({ data, metadata }: Part) =>
  Predicate.isObject(data)
    ? { data, metadata }
    : { data: { value: data }, metadata: { ...metadata, [wrappedData]: true } }

const schemaPart = (part: Part) => {
  const { text, raw: bytes, url: uri, metadata, filename: name, mediaType: mimeType } = part
  if (text !== undefined) return { kind: "text", text, metadata }
  if (part.data !== undefined) return { kind: "data", ...structOf(part) }
  return { kind: "file", file: { bytes, uri, mimeType, name }, metadata }
}

const protoPart = (part: Part) => {
  const { text, raw: fileWithBytes, url: fileWithUri, metadata, filename: name, mediaType: mimeType } = part
  if (text !== undefined) return { text, metadata }
  if (part.data === undefined) return { file: { fileWithBytes, fileWithUri, mimeType, name }, metadata }
  const struct = structOf(part)
  return { data: { data: struct.data }, metadata: struct.metadata }
}

const schemaMessage = (message: Message) => ({
  kind: "message",
  ...message,
  role: roles[message.role],
  parts: message.parts.map(schemaPart)
})

const protoMessage = ({ messageId, contextId, taskId, role, parts, metadata, extensions }: Message) => ({
  messageId,
  contextId,
  taskId,
  role,
  content: parts.map(protoPart),
  metadata,
  extensions
})

export const writerOf = (form: Form) => {
  const tagged = form === "schema"
  const part: (part: Part) => object = tagged ? schemaPart : protoPart
  const message: (message: Message) => object = tagged ? schemaMessage : protoMessage
  const stateNames = tagged ? states : protoStates

  const artifact = (value: Artifact) => ({ ...value, parts: value.parts.map(part) })
  const status = (value: TaskStatus) => ({
    state: stateNames[value.state] ?? value.state,
    message: value.message && message(value.message),
    timestamp: value.timestamp
  })
  const task = (value: Task) => ({
    kind: tagged ? "task" : undefined,
    id: value.id,
    contextId: value.contextId,
    status: status(value.status),
    artifacts: value.artifacts?.map(artifact),
    history: value.history?.map(message),
    metadata: value.metadata
  })

  /** The result of a send, or one item of a stream. `final` says that the stream closes after it. */
  const event = (response: StreamResponse, final = false): unknown => {
    if (response.artifactUpdate) {
      const update = { ...response.artifactUpdate, artifact: artifact(response.artifactUpdate.artifact) }
      return tagged ? { kind: "artifact-update", ...update } : { artifactUpdate: update }
    }
    if (response.statusUpdate) {
      const update = { ...response.statusUpdate, status: status(response.statusUpdate.status), final }
      return tagged ? { kind: "status-update", ...update } : { statusUpdate: update }
    }
    if (response.task) return tagged ? task(response.task) : { task: task(response.task) }
    const reply = response.message && message(response.message)
    return tagged ? reply : { message: reply }
  }

  return { message, task, event }
}
