/** Where a reader is in a task, whichever connections brought it there. */
import { closesStream } from "../../domain/frame.ts"
import { isInterrupted, isTerminal, type Task } from "../../domain/protocol/index.ts"
import { applyFrame, type TaskView, viewOf } from "../../domain/view.ts"
import type { StreamItem, TaskEvent } from "../../ports/client-transport.ts"
import { updatesBetween } from "./catch-up.ts"

export interface Start {
  /** A snapshot that the reader has already. */
  readonly known?: Task | undefined
  /** The position that the reader asked to go on from. */
  readonly position?: string | undefined
  /** Whether to end on finding the task parked, as opposed to seeing it park. */
  readonly endsParked?: boolean | undefined
}

export class Place {
  view: TaskView | undefined
  position: string | undefined
  /** The stream has had its last event. */
  ended = false
  last: TaskEvent | undefined
  #reconnected = true
  readonly #start: Start

  constructor(start: Start) {
    this.#start = start
    this.view = start.known && viewOf(start.known)
    this.position = start.position
  }

  get isParked() {
    return this.view !== undefined && isInterrupted(this.view.status.state)
  }

  /** The next item will be the first of another connection. */
  reconnect() {
    this.#reconnected = true
  }

  /** The events among these items that the reader has not had. */
  advance(items: ReadonlyArray<StreamItem>): Array<TaskEvent> {
    const events: Array<TaskEvent> = []
    for (const { response, position } of items) {
      if (this.ended) break
      if (this.#reconnected && response.task && this.view) {
        const isExact = position !== undefined && position === this.position
        const missed = isExact ? [] : updatesBetween(this.view, response.task)
        for (const update of missed) this.#take(update, events)
        if (missed.length > 0 || position !== undefined) this.position = position
        this.ended ||= isTerminal(response.task.status.state)
      } else {
        this.#take(position === undefined ? response : { ...response, position }, events)
        this.position = position
      }
      if (this.#reconnected && this.#start.endsParked && this.isParked) this.ended = true
      this.#reconnected = false
    }
    return events
  }

  #take(event: TaskEvent, events: Array<TaskEvent>) {
    this.ended = event.artifactUpdate === undefined && closesStream(event) && !this.#mayBeFollowed(event)
    this.view = applyFrame(this.view, event)
    this.last = event
    events.push(event)
  }

  /** Some agents send messages in mid-task, and a question in a replay may have been answered long ago. */
  #mayBeFollowed({ message, statusUpdate }: TaskEvent) {
    return message
      ? this.view !== undefined
      : this.#start.position !== undefined && statusUpdate?.status.state === "TASK_STATE_INPUT_REQUIRED"
  }
}
