/** The `Turn` that an agent is handed. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type Content, textOf } from "../../domain/protocol/content.ts"
import { type Emission, failureReport, type Report, type ReportedState } from "../../domain/task/commands.ts"
import type { OpenTurn } from "../../domain/task/fold.ts"
import type { Task } from "../../domain/protocol/index.ts"
import { guessableContext, mayReadContext } from "../../domain/caller.ts"
import { type TaskView, toTask } from "../../domain/task/view.ts"
import type { ArtifactOptions, Say, StatusOptions, Turn } from "../../ports/agent/turn.ts"
import { delegate } from "../client/delegate.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { copyOf } from "../ledger/values.ts"
import type { Emitter } from "./emitter.ts"
import { draftOf, metadataOf, updateOf } from "./output.ts"
import { earlierTasks, tasksById } from "./reads.ts"
import { EnclosingSteps, type Steps } from "./steps.ts"

export interface TurnParts {
  readonly ledger: Ledger
  readonly task: OpenTask
  readonly open: OpenTurn
  /** The task as the turn found it. */
  readonly start: TaskView
  readonly emitter: Emitter
  readonly steps: Steps
}

const reportOf = (
  state: ReportedState,
  say: Say | undefined,
  options: StatusOptions | undefined
): Report => ({
  type: "Report",
  state,
  message: say === undefined ? undefined : draftOf(say),
  metadata: metadataOf(options?.metadata)
})

/** What a turn knows, in copies that the agent may change. What costs anything is read on demand, since most turns never ask. */
class TurnFacts {
  readonly taskId: string
  readonly contextId: string
  readonly message: Turn["message"]
  readonly text: string
  readonly previousState: Turn["previousState"]
  readonly caller: Turn["caller"]
  readonly tenant: string
  readonly serviceParameters: Turn["serviceParameters"]
  readonly extensions: Turn["extensions"]
  readonly metadata: Turn["metadata"]
  readonly acceptedOutputModes: Turn["acceptedOutputModes"]
  readonly context: Turn["context"]
  readonly trace: Turn["trace"]
  readonly attempt: number
  readonly #parts: TurnParts
  #task: Task | undefined

  constructor(parts: TurnParts) {
    const { message, request, previousState, attempts } = copyOf(parts.open)
    const { scope } = parts.task.fold
    this.#parts = parts
    this.taskId = parts.task.id
    this.contextId = parts.start.contextId
    this.message = message
    this.text = textOf(message)
    this.previousState = previousState
    this.caller = { subject: scope.owner, attributes: request.attributes }
    this.tenant = scope.tenant
    this.serviceParameters = request.serviceParameters ?? {}
    this.extensions = request.extensions ?? []
    this.metadata = request.metadata ?? {}
    this.acceptedOutputModes = request.acceptedOutputModes ?? []
    this.context = request.context ?? {}
    this.trace = request.trace
    this.attempt = attempts
  }

  get task(): Task {
    return (this.#task ??= copyOf(toTask(this.#parts.start)))
  }

  get canceled(): boolean {
    return this.#parts.task.fold.view.status.state === "TASK_STATE_CANCELED"
  }

  get referencedTasks(): Turn["referencedTasks"] {
    return tasksById(this.#parts.ledger, this.#parts.task.fold, this.message.referenceTaskIds ?? [])
  }

  readonly earlierTasks: Turn["earlierTasks"] = (limit = 50) =>
    mayReadContext(this.caller, this.contextId)
      ? earlierTasks(this.#parts.ledger, this.#parts.task.fold, limit)
      : Effect.as(Effect.logWarning(guessableContext), [])
}

/** The actions are bound, so that an agent can pass them around. */
export class RunningTurn extends TurnFacts implements Turn {
  readonly #emitter: Emitter
  readonly #steps: Steps

  constructor(parts: TurnParts) {
    super(parts)
    this.#emitter = parts.emitter
    this.#steps = parts.steps
  }

  readonly step: Turn["step"] = (name, effect, schema) => this.#steps.run(name, effect, schema)

  readonly stream: Turn["stream"] = (name, chunks, options) =>
    this.step(
      name,
      Effect.suspend(() => {
        let written = 0
        const next = (content: Content, lastChunk: boolean) =>
          written++ === 0
            ? this.artifact(name, content, { ...options, lastChunk })
            : this.append(name, content, lastChunk ? { lastChunk } : undefined)
        // Which chunk is the last is known only once it has been sent, so an empty one closes the artifact.
        return Effect.andThen(
          Stream.runForEach(chunks, (chunk) => next(chunk, false)),
          () => next("", true)
        )
      })
    )

  readonly delegate: Turn["delegate"] = (key, client, message) => delegate(this)(key, client, message)
  readonly artifact: Turn["artifact"] = (id, content, options) => this.#write(id, content, options, false)
  readonly append: Turn["append"] = (id, content, options) => this.#write(id, content, options, true)
  readonly status: Turn["status"] = (say, options) => this.#report("TASK_STATE_WORKING", say, options)
  readonly awaitingAuth: Turn["awaitingAuth"] = (say, options) =>
    this.#report("TASK_STATE_AUTH_REQUIRED", say, options)

  readonly ask: Turn["ask"] = (say, options) =>
    this.#end(() => reportOf("TASK_STATE_INPUT_REQUIRED", say, options))
  readonly askForAuth: Turn["askForAuth"] = (say, options) =>
    this.#end(() => ({ ...reportOf("TASK_STATE_AUTH_REQUIRED", say, options), park: true }))
  readonly reply: Turn["reply"] = (say) => this.#end(() => ({ type: "Reply", message: draftOf(say) }))
  readonly complete: Turn["complete"] = (say, options) =>
    this.#end(() => reportOf("TASK_STATE_COMPLETED", say, options))
  readonly reject: Turn["reject"] = (say, failureClass = "policy-refusal") =>
    this.#end(() => failureReport(failureClass, draftOf(say), "TASK_STATE_REJECTED"))
  readonly fail: Turn["fail"] = (say, failureClass = "internal") =>
    this.#end(() => failureReport(failureClass, draftOf(say)))
  readonly cancel: Turn["cancel"] = (say, options) =>
    this.#end(() => reportOf("TASK_STATE_CANCELED", say, options))

  #write(id: string, content: Content, options: ArtifactOptions | undefined, append: boolean) {
    return Effect.withFiber((fiber) => {
      const { artifact, lastChunk, metadata } = updateOf(id, content, options)
      return this.#emitter.emit({
        type: "Write",
        update: { artifact, append, lastChunk, metadata, steps: fiber.getRef(EnclosingSteps) }
      })
    })
  }

  #report(state: ReportedState, say: Say | undefined, options: StatusOptions | undefined) {
    return Effect.suspend(() => this.#emitter.emit(reportOf(state, say, options)))
  }

  #end(ending: () => Emission) {
    return Effect.flatMap(
      Effect.suspend(() => this.#steps.restore()),
      () => {
        this.#emitter.end(ending())
        return Effect.interrupt
      }
    )
  }
}
