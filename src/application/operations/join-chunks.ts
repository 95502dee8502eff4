/** Shows streamed text whole, for clients that do not join an artifact's chunks. The log keeps the chunks. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { Artifact, Part, Task } from "../../domain/protocol/index.ts"
import { Frame } from "../../domain/task/frames.ts"
import { applyFrame, artifactOf, type TaskView } from "../../domain/task/view.ts"
import type { Interceptor } from "./interceptors.ts"

/** `tasks` joins the chunks in every task that a call returns. `streams` also ends a streamed artifact with its whole. */
export type JoinChunks = "tasks" | "streams"

const continues = (
  last: Part,
  { text, mediaType = last.mediaType, filename = last.filename, metadata }: Part
) =>
  last.text !== undefined &&
  text !== undefined &&
  metadata === undefined &&
  mediaType === last.mediaType &&
  filename === last.filename

const joined = (artifact: Artifact): Artifact => {
  const parts: Array<Part> = []
  for (const part of artifact.parts) {
    const last = parts.at(-1)
    if (last && continues(last, part)) parts[parts.length - 1] = { ...last, text: `${last.text}${part.text}` }
    else parts.push(part)
  }
  return { ...artifact, parts }
}

const inTask = (task: Task): Task =>
  task.artifacts ? { ...task, artifacts: task.artifacts.map(joined) } : task

/** Every stream opens with a snapshot, resumed or not, so its frames add up to the whole of each artifact. */
const closingWithWhole = (frames: Stream.Stream<Frame, A2AError>) =>
  Stream.suspend(() => {
    let view: TaskView | undefined
    return Stream.map(frames, (frame) => {
      const { task, artifactUpdate: update } = frame.response
      view = applyFrame(view, frame.response)
      if (task) return new Frame(frame.generation, { task: inTask(task) }, frame.final)
      const whole = update?.lastChunk && view && artifactOf(view, update.artifact.artifactId)
      if (!update || !whole) return frame
      const artifactUpdate = { ...update, artifact: joined(whole), append: undefined }
      return new Frame(frame.generation, { artifactUpdate }, frame.final)
    })
  })

const inTasks: Interceptor = {
  SendMessage: (request, call, next) =>
    Effect.map(next(request, call), (response) =>
      response.task ? { task: inTask(response.task) } : response
    ),
  GetTask: (request, call, next) => Effect.map(next(request, call), inTask),
  CancelTask: (request, call, next) => Effect.map(next(request, call), inTask),
  ListTasks: (request, call, next) =>
    Effect.map(next(request, call), (page) => ({ ...page, tasks: page.tasks.map(inTask) }))
}

export const joiningChunks: Record<JoinChunks, Interceptor> = {
  tasks: inTasks,
  streams: {
    ...inTasks,
    SendStreamingMessage: (request, call, next) => Effect.map(next(request, call), closingWithWhole),
    SubscribeToTask: (request, call, next) => Effect.map(next(request, call), closingWithWhole)
  }
}
