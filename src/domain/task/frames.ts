import { isTerminal, type StreamResponse } from "../protocol/index.ts"
import type { TaskFold } from "./fold.ts"
import { toTask } from "./view.ts"

/** Whether a stream that has caught up with its task ends on this response. */
export const closesStream = ({ task, message, statusUpdate }: StreamResponse): boolean => {
  if (task) return isTerminal(task.status.state)
  const state = statusUpdate?.status.state
  return (
    message !== undefined ||
    state === "TASK_STATE_INPUT_REQUIRED" ||
    (state !== undefined && isTerminal(state))
  )
}

/** One item of a stream. All subscribers of a task share its frames, and so serialise each once. */
export class Frame {
  /** The task's generation after this frame: the position to resume from. */
  readonly generation: number
  readonly response: StreamResponse
  /** No frame follows this one on its stream. */
  readonly final: boolean
  #json: string | undefined

  constructor(generation: number, response: StreamResponse, final = closesStream(response)) {
    this.generation = generation
    this.response = response
    this.final = final
  }

  get json(): string {
    return (this.#json ??= JSON.stringify(this.response))
  }
}

/** The frame that a stream starts with. */
export const snapshotFrame = (fold: TaskFold, historyLength?: number) =>
  new Frame(
    fold.generation,
    fold.reply ? { message: fold.reply } : { task: toTask(fold.view, { historyLength }) }
  )
