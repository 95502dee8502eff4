import { isTerminal, type StreamResponse } from "../protocol/index.ts"
import type { LogEvent } from "./events.ts"
import type { TaskFold } from "./fold.ts"
import { type TaskView, toTask } from "./view.ts"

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

/** What a client is told of an event, if it can see it. */
export const responseOf = (
  { id: taskId, contextId }: Pick<TaskView, "id" | "contextId">,
  event: LogEvent
): StreamResponse | undefined => {
  switch (event.type) {
    case "MessageAccepted":
      // Only a follow-up gets here: every stream starts with a snapshot, which covers the first message.
      return {
        statusUpdate: {
          taskId,
          contextId,
          status: { state: "TASK_STATE_WORKING", timestamp: event.timestamp }
        }
      }
    case "StatusChanged":
      return { statusUpdate: { taskId, contextId, status: event.status, metadata: event.metadata } }
    case "ArtifactUpdated": {
      const { artifact, append, lastChunk, metadata } = event
      return { artifactUpdate: { taskId, contextId, artifact, append, lastChunk, metadata } }
    }
    case "Replied":
      return { message: event.message }
    default:
      return undefined
  }
}

/** The frame that a stream starts with. */
export const snapshotFrame = (fold: TaskFold, historyLength?: number) =>
  new Frame(
    fold.generation,
    fold.reply ? { message: fold.reply } : { task: toTask(fold.view, { historyLength }) }
  )
