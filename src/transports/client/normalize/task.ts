/** Tasks, messages and updates as agents write them, in any version's spelling, rewritten to undecoded 1.0. */
import * as Predicate from "effect/Predicate"
import { Message, taskStates } from "../../../domain/protocol/index.ts"
import { Timestamp } from "../../../domain/protocol/protojson.ts"
import { type Fields, object, type Rewrite } from "../../v03/loose.ts"
import { dataPart, filePart, unwrapStruct } from "../../v03/read.ts"
import type { Form } from "../../v03/names.ts"
import { bareName, flag, ifValid, items, jsonObject, struct, text, texts } from "./rules.ts"

const stateKey = (input: unknown) => bareName(input).replace(/^taskstate/, "")

const states = new Map<string, string>([
  ...taskStates.map((name) => [stateKey(name), name] as const),
  ["cancelled", "TASK_STATE_CANCELED"],
  ["unknown", "TASK_STATE_UNSPECIFIED"]
])

const role = (input: unknown) => {
  const name = bareName(input).replace(/^role/, "")
  if (/^(user|human)$/.test(name)) return "ROLE_USER"
  return /^(agent|assistant|model|ai|unspecified|0|)$/.test(name) ? "ROLE_AGENT" : input
}

// Python writes no zone unless it is told to, and its `str` has a space for the T.
const timestamp = ifValid(Timestamp, (input) =>
  text(input)
    ?.replace(" ", "T")
    .replace(/T[\d:.]+$/, "$&Z")
)

const contents = ["text", "raw", "url", "data"] as const

/** The kinds of part that must have content. A part of any other kind, with none that is known, is skipped. */
const knownKind = /^(text|file|data)$/

/** What stands in for parts where there are none, since a message or artifact has at least one. */
const nothing = [{ text: "" }]

const orNothing = (parts: ReadonlyArray<unknown>) => (parts.length > 0 ? parts : nothing)

/** The event that an object is by its `kind` or, without one, by its fields. */
const memberOf = (fields: Fields) => {
  const kind = bareName(fields.kind)
  if (kind !== "")
    return ["task", "message", "statusUpdate", "artifactUpdate"].find((name) => bareName(name) === kind)
  if ("artifact" in fields) return "artifactUpdate"
  if ("status" in fields) return "taskId" in fields ? "statusUpdate" : "id" in fields ? "task" : undefined
  return "parts" in fields ? "message" : undefined
}

export interface TaskRewrites {
  readonly task: Rewrite
  /** A send's result or a stream's item. It is `undefined` for a kind of event that this client does not know. */
  readonly event: Rewrite
}

export const taskRewrites = (form: Form): TaskRewrites => {
  const partFields = struct((fields) => {
    const metadata = jsonObject(fields.metadata)
    const data = form === "proto" ? (unwrapStruct(fields.data) ?? fields.data) : fields.data
    const read: Fields = {
      ...fields,
      ...(Predicate.isObject(fields.file) && filePart(fields.file, metadata)),
      ...dataPart(data, metadata)
    }
    const present = contents.filter((name) => Predicate.isNotNullish(read[name]))
    if (present.length === 0 && !knownKind.test(bareName(fields.kind ?? fields.type)) && !("file" in fields))
      return undefined
    // Some serialisers write the members that are not set, as empty text.
    const filled = present.filter((name) => read[name] !== "")
    return {
      ...Object.fromEntries(
        (filled.length > 0 ? filled : present.slice(0, 1)).map((name) => [name, read[name]])
      ),
      metadata: read.metadata,
      filename: text(read.filename),
      mediaType: text(read.mediaType ?? read.mimeType)
    }
  })

  const parts = items((input) => {
    if (typeof input === "string") return { text: input }
    const part = partFields(input)
    const isNullData = Predicate.isObject(input) && input.data === null && input.text === undefined
    return part === undefined && isNullData ? { data: null } : part
  })

  const partsOf = (fields: Fields) => parts(fields.parts ?? fields.content)

  const message = struct((fields) => ({
    // Not a random id, since a task that is read twice must be the same both times.
    messageId: text(fields.messageId) || "unnamed",
    contextId: text(fields.contextId),
    taskId: text(fields.taskId),
    role: role(fields.role),
    parts: orNothing(partsOf(fields)),
    metadata: jsonObject(fields.metadata),
    extensions: texts(fields.extensions),
    referenceTaskIds: texts(fields.referenceTaskIds).filter(Boolean)
  }))

  const saysNothing = struct((fields) => partsOf(fields).length === 0 && !jsonObject(fields.metadata))

  const said = (input: unknown) => {
    const given = typeof input === "string" ? { parts: [input] } : input
    return saysNothing(given) === true ? undefined : message(given)
  }

  const artifact = (input: unknown, fallbackId?: string) =>
    struct((fields) => ({
      artifactId: text(fields.artifactId ?? fields.id) || fallbackId || text(fields.index ?? fields.name),
      name: text(fields.name),
      description: text(fields.description),
      parts: orNothing(partsOf(fields)),
      metadata: jsonObject(fields.metadata),
      extensions: texts(fields.extensions)
    }))(input)

  const statusFields = struct((fields) => ({
    state: states.get(stateKey(fields.state)) ?? fields.state,
    message: said(fields.message ?? fields.update),
    timestamp: timestamp(fields.timestamp)
  }))
  const status = (input: unknown) => statusFields(typeof input === "string" ? { state: input } : input)

  const artifacts = items((input, index) => artifact(input, String(index)))
  const validMessage = ifValid(Message, said)
  const history = items((input, index) =>
    validMessage(struct((fields) => ({ messageId: String(index), ...fields }))(input))
  )

  const task = struct((fields) => ({
    id: text(fields.id),
    contextId: text(fields.contextId ?? fields.sessionId),
    status: status(fields.status),
    artifacts: artifacts(fields.artifacts),
    history: history(fields.history),
    metadata: jsonObject(fields.metadata)
  }))

  const update = (rest: (fields: Fields) => object) =>
    struct((fields) => ({
      taskId: text(fields.taskId ?? fields.id),
      contextId: text(fields.contextId) ?? "",
      metadata: jsonObject(fields.metadata),
      ...rest(fields)
    }))

  const isEmpty = object((fields) => partsOf(fields).length === 0)

  const members = Object.entries({
    task,
    message,
    statusUpdate: update((fields) => ({ status: status(fields.status) })),
    artifactUpdate: update((fields) => ({
      artifact: artifact(fields.artifact),
      // A chunk with no parts only closes its artifact, and must not replace it.
      append: isEmpty(fields.artifact) === true || flag(fields.append),
      lastChunk: flag(fields.lastChunk)
    }))
  })

  const event = struct((fields) => {
    const bare = memberOf(fields)
    const isWrapped = bare === undefined || Predicate.isObject(fields[bare])
    const wrapped: Fields = isWrapped ? { message: fields.msg, ...fields } : { [bare]: fields }
    const known = members.filter(([name]) => wrapped[name] !== undefined)
    // An error in a form that the binding does not know must not be skipped.
    if (known.length === 0) return "error" in fields ? fields : undefined
    return Object.fromEntries(known.map(([name, rewrite]) => [name, rewrite(wrapped[name])]))
  })

  return { task: struct((fields) => task(fields.task ?? fields)), event }
}
