import { Frame } from "../frame.ts"
import type { StreamResponse } from "../protocol/index.ts"
import { type TaskView, toTask } from "../view.ts"
import type { LogEvent } from "./events.ts"
import type { TaskFold } from "./fold.ts"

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
