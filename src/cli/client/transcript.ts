/** Prints a task's output as it comes, each piece once. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { contentOf } from "../../application/audit/describe.ts"
import { updatesBetween } from "../../application/client/tracker.ts"
import type { Part, SendMessageResponse, StreamResponse } from "../../domain/protocol/index.ts"
import { stateName } from "../../domain/protocol/content.ts"
import { applyFrame, emptyView, hasArtifact, type TaskView, toTask } from "../../domain/task/view.ts"
import type { TaskEvent } from "../../ports/client-transport.ts"
import { endLine, remark, write, writeJson } from "./terminal.ts"

const writeParts = (parts: ReadonlyArray<Part>) => {
  for (const part of parts) {
    if (part.text === undefined) endLine()
    write(part.text ?? `${contentOf([part])}\n`)
  }
}

export class Transcript {
  readonly #json: boolean
  #view: TaskView | undefined
  #reply: SendMessageResponse["message"]
  #artifactId: string | undefined

  constructor(json: boolean) {
    this.#json = json
  }

  /** Prints a stream, and gives the task or message that it adds up to. A later stream of the same task goes on from there. */
  follow<E>(events: Stream.Stream<TaskEvent, E>): Effect.Effect<SendMessageResponse, E> {
    return Stream.runForEachArray(events, (batch) =>
      Effect.sync(() => batch.forEach((event) => this.#add(event)))
    ).pipe(
      Effect.map(() => this.#conclude()),
      Effect.onError(() =>
        Effect.sync(
          () =>
            this.#view &&
            remark(`Left task ${this.#view.id}, last seen ${stateName(this.#view.status.state)}`)
        )
      )
    )
  }

  #add(event: TaskEvent) {
    const { task } = event
    if (this.#json) writeJson({ ...event, position: undefined })
    else if (task)
      updatesBetween(this.#view ?? emptyView(task.id, task.contextId), task).forEach((update) =>
        this.#show(update)
      )
    else this.#show(event)
    this.#view = applyFrame(this.#view, event)
    this.#reply = event.message ?? this.#reply
  }

  #show({ message, statusUpdate, artifactUpdate }: StreamResponse) {
    if (artifactUpdate) {
      const { artifactId, parts } = artifactUpdate.artifact
      const isReplaced =
        !artifactUpdate.append && this.#view !== undefined && hasArtifact(this.#view, artifactId)
      if (isReplaced || artifactId !== this.#artifactId) endLine()
      if (isReplaced) remark(`The agent has replaced "${artifactId}"`)
      this.#artifactId = artifactId
      writeParts(parts)
    } else if (message) {
      endLine()
      writeParts(message.parts)
    } else if (statusUpdate?.status.message && /WORKING|AUTH/.test(statusUpdate.status.state)) {
      remark(contentOf(statusUpdate.status.message.parts))
    }
  }

  // A question is printed only at the stream's end, since one in its first snapshot is the one being answered.
  #conclude(): SendMessageResponse {
    endLine()
    if (this.#view === undefined) return { message: this.#reply }
    const { state, message } = this.#view.status
    if (
      !this.#json &&
      message &&
      (state === "TASK_STATE_INPUT_REQUIRED" || state === "TASK_STATE_COMPLETED")
    ) {
      writeParts(message.parts)
      endLine()
    }
    return { task: toTask(this.#view) }
  }
}
