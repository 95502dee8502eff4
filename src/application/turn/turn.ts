/** The `Turn` that an agent is handed. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type Content, textOf } from "../../domain/content.ts"
import { type Emission, failureReport, type Report, type ReportedState } from "../../domain/log/commands.ts"
import type { OpenTurn } from "../../domain/log/fold.ts"
import type { Task } from "../../domain/protocol/index.ts"
import { mayReadContext } from "../../domain/stranger.ts"
import { type TaskView, toTask } from "../../domain/view.ts"
import type { ArtifactOptions, Say, StatusOptions, Turn } from "../../ports/turn.ts"
import { delegate } from "../client/delegate.ts"
import type { Ledger } from "../ledger.ts"
import type { OpenTask } from "../log/open-task.ts"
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

// A class, because getters in an object literal make each turn slow to build.
class LiveFacts {
  readonly #open: OpenTask
  readonly #start: TaskView
  #task: Task | undefined

  constructor(open: OpenTask, start: TaskView) {
    this.#open = open
    this.#start = start
  }

  get task(): Task {
    return (this.#task ??= toTask(this.#start))
  }

  get canceled(): boolean {
    return this.#open.fold.view.status.state === "TASK_STATE_CANCELED"
  }
}

export const makeTurn = ({ ledger, task, open, start, emitter, steps }: TurnParts): Turn => {
  const { message, request } = open
  const { scope } = task.fold
  const caller = { subject: scope.owner, attributes: request.attributes }

  const write = (id: string, content: Content, options: ArtifactOptions | undefined, append: boolean) =>
    Effect.withFiber((fiber) =>
      emitter.emit({
        type: "Write",
        update: { ...updateOf(id, content, options), append, steps: fiber.getRef(EnclosingSteps) }
      })
    )

  const end = (ending: () => Emission) =>
    Effect.flatMap(
      Effect.suspend(() => steps.restore()),
      () => {
        emitter.end(ending())
        return Effect.interrupt
      }
    )

  const turn: Turn = Object.assign(new LiveFacts(task, start), {
    taskId: task.id,
    contextId: start.contextId,
    message,
    text: textOf(message),
    caller,
    tenant: scope.tenant,
    serviceParameters: request.serviceParameters ?? {},
    extensions: request.extensions ?? [],
    metadata: request.metadata ?? {},
    acceptedOutputModes: request.acceptedOutputModes ?? [],
    context: request.context ?? {},
    trace: request.trace,
    attempt: open.attempts,
    referencedTasks: Effect.suspend(() => tasksById(ledger, task.fold, message.referenceTaskIds ?? [])),
    earlierTasks: (limit = 50) =>
      mayReadContext(caller, start.contextId) ? earlierTasks(ledger, task.fold, limit) : Effect.succeed([]),

    step: (name, effect, schema) => steps.run(name, effect, schema),
    stream: (name, chunks, options) =>
      steps.run(
        name,
        Effect.suspend(() => {
          let written = 0
          const next = (content: Content, lastChunk: boolean) =>
            written++ === 0
              ? write(name, content, { ...options, lastChunk }, false)
              : write(name, content, lastChunk ? { lastChunk } : undefined, true)
          // Which chunk is the last is known only once it has been sent, so an empty one closes the artifact.
          return Effect.andThen(
            Stream.runForEach(chunks, (chunk) => next(chunk, false)),
            () => next("", true)
          )
        })
      ),
    delegate: (key, client, message) => delegate(turn)(key, client, message),
    artifact: (id, content, options) => write(id, content, options, false),
    append: (id, content, options) => write(id, content, options, true),
    status: (say, options) =>
      Effect.suspend(() => emitter.emit(reportOf("TASK_STATE_WORKING", say, options))),
    awaitingAuth: (say, options) =>
      Effect.suspend(() => emitter.emit(reportOf("TASK_STATE_AUTH_REQUIRED", say, options))),

    ask: (say, options) => end(() => reportOf("TASK_STATE_INPUT_REQUIRED", say, options)),
    askForAuth: (say, options) =>
      end(() => ({ ...reportOf("TASK_STATE_AUTH_REQUIRED", say, options), park: true })),
    reply: (say) => end(() => ({ type: "Reply", message: draftOf(say) })),
    complete: (say, options) => end(() => reportOf("TASK_STATE_COMPLETED", say, options)),
    reject: (say, failureClass = "policy-refusal") =>
      end(() => failureReport(failureClass, draftOf(say), "TASK_STATE_REJECTED")),
    fail: (say, failureClass = "internal") => end(() => failureReport(failureClass, draftOf(say))),
    cancel: (say, options) => end(() => reportOf("TASK_STATE_CANCELED", say, options))
  } satisfies Omit<Turn, keyof LiveFacts>)
  return turn
}
