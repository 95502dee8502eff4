/** A task as its reader sees it: folded from a stream's events, and brought up to date from a snapshot. */
import * as Equal from "effect/Equal"
import type {
  Artifact,
  Message,
  SendMessageResponse,
  StreamResponse,
  Task
} from "../../domain/protocol/index.ts"
import { applyFrame, artifactOf, type TaskView, toTask } from "../../domain/task/view.ts"

/** Folds a stream's events into the current task, as the engine itself does. Adding one takes constant time. */
export class TaskTracker {
  #view: TaskView | undefined
  #message: Message | undefined

  add(event: StreamResponse): this {
    this.#view = applyFrame(this.#view, event)
    this.#message = event.message ?? this.#message
    return this
  }

  /** Built when it is read. */
  get task(): Task | undefined {
    return this.#view && toTask(this.#view)
  }

  /** What a blocking send would have returned by now. */
  get response(): SendMessageResponse {
    return this.#view ? { task: this.task } : { message: this.#message }
  }
}

const missedOf = (artifact: Artifact, seen: Artifact | undefined) => {
  if (!seen?.parts.every((part, index) => Equal.equals(part, artifact.parts[index]))) return { artifact }
  const parts = artifact.parts.slice(seen.parts.length)
  return parts.length > 0 ? { artifact: { ...artifact, parts }, append: true } : undefined
}

/** The updates that a reader has missed: folding them into `seen` gives the status and artifacts of `now`. */
export const updatesBetween = (seen: TaskView, now: Task): Array<StreamResponse> => {
  const ids = { taskId: now.id, contextId: now.contextId }
  const updates = (now.artifacts ?? []).flatMap((artifact): Array<StreamResponse> => {
    const missed = missedOf(artifact, artifactOf(seen, artifact.artifactId))
    return missed ? [{ artifactUpdate: { ...ids, ...missed } }] : []
  })
  if (!Equal.equals(seen.status, now.status)) {
    updates.push({
      statusUpdate: { ...ids, status: now.status, ...(now.metadata && { metadata: now.metadata }) }
    })
  }
  return updates
}
