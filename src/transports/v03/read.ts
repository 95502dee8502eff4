/** Tasks, messages and updates from 0.3 to undecoded 1.0. Peers mix the two forms, so both spellings are read. */
import * as Predicate from "effect/Predicate"
import { type Fields, list, object, respell } from "./loose.ts"
import { type Form, protoStates, roles, states, wrappedData } from "./names.ts"

export const readState = respell(states, protoStates)
const role = respell(roles)

export const filePart = (file: Fields, metadata: unknown) => ({
  raw: file.bytes ?? file.fileWithBytes ?? file.file_with_bytes,
  url: file.uri ?? file.fileWithUri ?? file.file_with_uri,
  metadata,
  filename: file.name,
  mediaType: file.mimeType ?? file.mime_type
})

export const dataPart = (data: unknown, metadata: unknown) => {
  if (
    Predicate.isObject(metadata) &&
    metadata[wrappedData] === true &&
    Predicate.hasProperty(data, "value")
  ) {
    const { [wrappedData]: _, ...rest } = metadata
    return { data: data.value, metadata: Object.keys(rest).length > 0 ? rest : undefined }
  }
  return { data: data ?? undefined, metadata }
}

// 0.3 asks only for ISO 8601, and Python agents often leave the zone out.
const withZone = (timestamp: unknown) =>
  typeof timestamp === "string" && /T[\d:.]+$/.test(timestamp) ? `${timestamp}Z` : timestamp

// Data put straight into the DataPart gives no data at all, and so is refused rather than lost.
export const unwrapStruct = object(
  (fields) => fields.data ?? (Object.keys(fields).length === 0 ? {} : undefined)
)

export const readerOf = (form: Form) => {
  const parts = list(
    object(({ kind, text, file, data, metadata }) => {
      if (kind === "text") return { text, metadata }
      if (kind === "data") return dataPart(data, metadata)
      if (kind === "file") return Predicate.isObject(file) ? filePart(file, metadata) : {}
      if (kind !== undefined) return {}
      // Without a kind every member is carried over, so that a part with two of them is refused.
      return {
        text,
        ...(Predicate.isObject(file) && filePart(file, metadata)),
        ...dataPart(form === "proto" ? unwrapStruct(data) : data, metadata)
      }
    })
  )

  const message = object((fields) => ({
    ...fields,
    role: role(fields.role),
    parts: parts(fields.content ?? fields.parts)
  }))
  const artifact = object((fields) => ({ ...fields, parts: parts(fields.parts) }))
  const status = object((fields) => ({
    state: readState(fields.state),
    message: message(fields.message ?? fields.update),
    timestamp: withZone(fields.timestamp)
  }))
  const artifacts = list(artifact)
  const history = list(message)
  const task = object((fields) => ({
    ...fields,
    status: status(fields.status),
    artifacts: artifacts(fields.artifacts),
    history: history(fields.history)
  }))
  const statusUpdate = object((fields) => ({ ...fields, status: status(fields.status) }))
  const artifactUpdate = object((fields) => ({ ...fields, artifact: artifact(fields.artifact) }))

  /** The result of a send, or one item of a stream. */
  const event = object((fields) => {
    switch (fields.kind) {
      case "task":
        return { task: task(fields) }
      case "message":
        return { message: message(fields) }
      case "status-update":
        return { statusUpdate: statusUpdate(fields) }
      case "artifact-update":
        return { artifactUpdate: artifactUpdate(fields) }
      default:
        return {
          task: task(fields.task),
          message: message(fields.message ?? fields.msg),
          statusUpdate: statusUpdate(fields.statusUpdate ?? fields.status_update),
          artifactUpdate: artifactUpdate(fields.artifactUpdate ?? fields.artifact_update)
        }
    }
  })

  return { message, task, event }
}
