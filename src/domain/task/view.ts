/** A task as clients see it, in a form that takes each update in constant time. Server and client share it. */
import * as HashMap from "effect/HashMap"
import type * as Schema from "effect/Schema"
import { extend, toArray, type Trail } from "../../support/trail.ts"
import type { Artifact, Message, Part, StreamResponse, Task, TaskStatus } from "../protocol/index.ts"

type Details = Omit<Artifact, "parts">

/** Each update's metadata, merged only when it is read. */
type Metadata = Trail<Schema.JsonObject>

interface GrowingArtifact {
  readonly order: number
  readonly details: Details
  readonly parts: Trail<Part>
  /** What appends have added to the metadata in `details`. */
  readonly metadata: Metadata
}

export interface TaskView {
  readonly id: string
  readonly contextId: string
  readonly status: TaskStatus
  readonly history: Trail<Message>
  readonly artifacts: HashMap.HashMap<string, GrowingArtifact>
  readonly metadata: Metadata
}

const adding = (older: Metadata, newer: Schema.JsonObject | undefined) =>
  newer ? extend(older, [newer]) : older

const merged = (layers: ReadonlyArray<Schema.JsonObject>): Schema.JsonObject =>
  Object.fromEntries(layers.flatMap((layer) => Object.entries(layer)))

export const emptyView = (id: string, contextId: string): TaskView => ({
  id,
  contextId,
  status: { state: "TASK_STATE_UNSPECIFIED" },
  history: undefined,
  artifacts: HashMap.empty(),
  metadata: undefined
})

/** A status message joins the history when it is replaced, so that a task shows each message once. */
export const withStatus = (view: TaskView, status: TaskStatus, metadata?: Schema.JsonObject): TaskView => ({
  ...view,
  status,
  history: view.status.message ? extend(view.history, [view.status.message]) : view.history,
  metadata: adding(view.metadata, metadata)
})

export const withMessage = (view: TaskView, message: Message): TaskView => ({
  ...view,
  history: extend(view.history, [message])
})

const growing = (view: TaskView, artifactId: string) => {
  const found = HashMap.get(view.artifacts, artifactId)
  return found._tag === "Some" ? found.value : undefined
}

const amend = (known: Details, { name, description, extensions }: Details): Details =>
  (name ?? description ?? extensions)
    ? {
        artifactId: known.artifactId,
        name: name ?? known.name,
        description: description ?? known.description,
        metadata: known.metadata,
        extensions: extensions ?? known.extensions
      }
    : known

/** Adds to the artifact with this id or replaces it in place. Appending to an unknown id creates it. */
export const withArtifact = (view: TaskView, { parts, ...details }: Artifact, append = false): TaskView => {
  const known = growing(view, details.artifactId)
  const order = known?.order ?? HashMap.size(view.artifacts)
  const next: GrowingArtifact =
    known && append
      ? {
          order,
          details: amend(known.details, details),
          parts: extend(known.parts, parts),
          metadata: adding(known.metadata, details.metadata)
        }
      : { order, details, parts: extend(undefined, parts), metadata: undefined }
  return { ...view, artifacts: HashMap.set(view.artifacts, details.artifactId, next) }
}

const toArtifact = ({ details, parts, metadata }: GrowingArtifact): Artifact =>
  metadata
    ? { ...details, metadata: merged([details.metadata ?? {}, ...toArray(metadata)]), parts: toArray(parts) }
    : { ...details, parts: toArray(parts) }

export const hasArtifact = (view: TaskView, artifactId: string) => HashMap.has(view.artifacts, artifactId)

export const artifactOf = (view: TaskView, artifactId: string): Artifact | undefined => {
  const known = growing(view, artifactId)
  return known && toArtifact(known)
}

export interface Trim {
  readonly historyLength?: number | undefined
  readonly includeArtifacts?: boolean | undefined
}

export const toTask = (view: TaskView, { historyLength, includeArtifacts = true }: Trim = {}): Task => {
  const task: { -readonly [K in keyof Task]: Task[K] } = {
    id: view.id,
    contextId: view.contextId,
    status: view.status
  }
  if (includeArtifacts && !HashMap.isEmpty(view.artifacts)) {
    const artifacts: Array<Artifact> = []
    for (const [, artifact] of view.artifacts) artifacts[artifact.order] = toArtifact(artifact)
    task.artifacts = artifacts
  }
  if (view.history && historyLength !== 0) task.history = toArray(view.history, historyLength)
  if (view.metadata) task.metadata = merged(toArray(view.metadata))
  return task
}

export const viewOf = (task: Task): TaskView =>
  (task.artifacts ?? []).reduce<TaskView>((view, artifact) => withArtifact(view, artifact), {
    ...emptyView(task.id, task.contextId),
    status: task.status,
    history: extend(undefined, task.history ?? []),
    metadata: adding(undefined, task.metadata)
  })

/** Folds one frame of a stream into the task so far. A bare message belongs to no task and changes nothing. */
export const applyFrame = (view: TaskView | undefined, frame: StreamResponse): TaskView | undefined => {
  if (frame.task) return viewOf(frame.task)
  const update = frame.statusUpdate ?? frame.artifactUpdate
  if (update === undefined) return view
  const current = view ?? emptyView(update.taskId, update.contextId)
  return "status" in update
    ? withStatus(current, update.status, update.metadata)
    : withArtifact(current, update.artifact, update.append)
}

/** The task that a whole stream amounts to. */
export const foldFrames = (frames: Iterable<StreamResponse>): Task | undefined => {
  let view: TaskView | undefined
  for (const frame of frames) view = applyFrame(view, frame)
  return view && toTask(view)
}
