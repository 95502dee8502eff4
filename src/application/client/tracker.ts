import type { Message, SendMessageResponse, StreamResponse, Task } from "../../domain/protocol/index.ts"
import { applyFrame, type TaskView, toTask } from "../../domain/task/view.ts"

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
