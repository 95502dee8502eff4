/** Where a reader is in a task, whichever connections brought it there. */
import { closesStream } from "../../domain/task/frames.ts"
import {
  isInterrupted,
  isTerminal,
  type Part,
  type StreamResponse,
  type Task
} from "../../domain/protocol/index.ts"
import { applyFrame, type TaskView, viewOf, withArtifact } from "../../domain/task/view.ts"
import type { StreamItem, TaskEvent } from "../../ports/client-transport.ts"
import { updatesBetween } from "./catch-up.ts"

export interface Start {
  /** A snapshot that the reader has already. */
  readonly known?: Task | undefined
  /** The position that the reader asked to go on from. */
  readonly position?: string | undefined
  /** Whether to end wherever the task waits for someone, and not only on seeing it ask a question. */
  readonly endsParked?: boolean | undefined
}

// Chunks are nearly all of a stream, and a literal is much cheaper than a spread.
const placed = (response: StreamResponse, position: string | undefined): TaskEvent => {
  if (position === undefined) return response
  const { artifactUpdate } = response
  return artifactUpdate ? { artifactUpdate, position } : { ...response, position }
}

export class Place {
  position: string | undefined
  /** The stream has had its last event. */
  ended = false
  last: TaskEvent | undefined
  #view: TaskView | undefined
  /** The latest chunks of one artifact. Only a reconnection needs them, so they are folded together and late. */
  #run: { readonly artifactId: string; readonly parts: Array<Part> } | undefined
  #reconnected = true
  readonly #start: Start

  constructor(start: Start) {
    this.#start = start
    this.#view = start.known && viewOf(start.known)
    this.position = start.position
  }

  get view() {
    if (this.#view && this.#run) this.#view = withArtifact(this.#view, this.#run, true)
    this.#run = undefined
    return this.#view
  }

  get isParked() {
    return this.#view !== undefined && isInterrupted(this.#view.status.state)
  }

  /** Whether the latest connection has brought anything. */
  get hasHeard() {
    return !this.#reconnected
  }

  /** The next item will be the first of another connection. */
  reconnect() {
    this.#reconnected = true
  }

  /** The events among these items that the reader has not had. */
  advance(items: ReadonlyArray<StreamItem>): Array<TaskEvent> {
    const events: Array<TaskEvent> = []
    for (const item of items) {
      if (this.ended) break
      if (this.#reconnected) this.#resume(item, events)
      else this.#pass(item, events)
      if (this.#start.endsParked && this.isParked) this.ended = true
    }
    return events
  }

  /** A connection's first item may be a snapshot, of which the reader has had some or all. */
  #resume(item: StreamItem, events: Array<TaskEvent>) {
    const { response, position } = item
    if (response.task && this.view) {
      const isExact = position !== undefined && position === this.position
      const missed = isExact ? [] : updatesBetween(this.view, response.task)
      for (const update of missed) this.#take(update, events)
      if (missed.length > 0 || position !== undefined) this.position = position
      this.ended ||= isTerminal(response.task.status.state)
    } else this.#pass(item, events)
    this.#reconnected = false
  }

  #pass({ response, position }: StreamItem, events: Array<TaskEvent>) {
    this.#take(placed(response, position), events)
    this.position = position
  }

  #take(event: TaskEvent, events: Array<TaskEvent>) {
    this.last = event
    events.push(event)
    const chunk = event.artifactUpdate?.append ? event.artifactUpdate.artifact : undefined
    if (chunk && chunk.artifactId === this.#run?.artifactId) {
      for (const part of chunk.parts) this.#run.parts.push(part)
      return
    }
    this.ended = closesStream(event) && !this.#mayBeFollowed(event)
    this.#view = applyFrame(this.view, event)
    this.#run = chunk && { artifactId: chunk.artifactId, parts: [] }
  }

  /** Some agents send messages in mid-task, and a question in a replay may have been answered long ago. */
  #mayBeFollowed({ message, statusUpdate }: TaskEvent) {
    return message
      ? this.view !== undefined
      : this.#start.position !== undefined && statusUpdate?.status.state === "TASK_STATE_INPUT_REQUIRED"
  }
}
