/** Where a reader is in a task, whichever connections brought it there. */
import { closesStream } from "../../domain/task/frames.ts"
import { isInterrupted, isTerminal, type Task } from "../../domain/protocol/index.ts"
import { applyFrame, type TaskView, viewOf } from "../../domain/task/view.ts"
import type { StreamItem, TaskEvent } from "../../ports/client-transport.ts"
import { updatesBetween } from "./tracker.ts"

export interface CursorStart {
  /** A snapshot that the reader has already. */
  readonly known?: Task | undefined
  /** The position that the reader asked to go on from. */
  readonly position?: string | undefined
  /** Whether to end wherever the task waits for someone, and not only on seeing it ask a question. */
  readonly endsParked?: boolean | undefined
}

export class TaskCursor {
  position: string | undefined
  /** The stream has had its last event. */
  ended = false
  last: TaskEvent | undefined
  view: TaskView | undefined
  #reconnected = true
  readonly #start: CursorStart

  constructor(start: CursorStart) {
    this.#start = start
    this.view = start.known && viewOf(start.known)
    this.position = start.position
  }

  get isParked() {
    return this.view !== undefined && isInterrupted(this.view.status.state)
  }

  /** Whether the latest connection has brought anything. */
  get hasReceived() {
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
    this.#take(position === undefined ? response : { ...response, position }, events)
    this.position = position
  }

  #take(event: TaskEvent, events: Array<TaskEvent>) {
    this.last = event
    events.push(event)
    this.ended = closesStream(event) && !this.#mayBeFollowed(event)
    this.view = applyFrame(this.view, event)
  }

  /** Some agents send messages in mid-task, and a question in a replay may have been answered long ago. */
  #mayBeFollowed({ message, statusUpdate }: TaskEvent) {
    return message
      ? this.view !== undefined
      : this.#start.position !== undefined && statusUpdate?.status.state === "TASK_STATE_INPUT_REQUIRED"
  }
}
