import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { taskNotFound, Unauthenticated, Unavailable } from "../../domain/protocol/errors.ts"
import { Frame, snapshotFrame } from "../../domain/task/frames.ts"
import { isUndecided, type TaskFold } from "../../domain/task/fold.ts"
import { isAtRest, type SendMessageRequest } from "../../domain/protocol/index.ts"
import { shownQuestion } from "../../domain/task/waits.ts"
import type { AcceptMessage } from "./accept.ts"
import type { Call, StreamingUseCase, UnaryUseCase } from "./call.ts"
import { feed } from "./feed.ts"
import type { Ledger } from "../ledger/ledger.ts"
import { StoreError } from "../../ports/store/task-store.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { weightOfHead } from "../ledger/read.ts"
import { CurrentReservation, type Reservation } from "../memory-budget.ts"
import { forCaller } from "./caller-errors.ts"
import { positionOf, resumeAt } from "./subscribe.ts"
import { WaitGroup } from "../../support/wait-group.ts"

const isDecided = (fold: TaskFold) => !isUndecided(fold)
const hasComeToRest = (fold: TaskFold) => isAtRest(fold.view.status.state)

export interface Sends {
  readonly send: UnaryUseCase<"SendMessage">
  readonly sendStreaming: StreamingUseCase<"SendStreamingMessage">
  /** No send is waiting for its answer. */
  readonly idle: Effect.Effect<void>
}

export const makeSend = (ledger: Ledger, accept: AcceptMessage): Sends => {
  const answering = new WaitGroup()

  // When the node stops or the credential expires, the answer is the task as it stands, whose id the caller goes on with.
  const acceptUntil = Effect.fnUntraced(
    function* (
      request: SendMessageRequest,
      call: Call,
      isReady: (fold: TaskFold) => boolean,
      needsTask?: boolean
    ) {
      const accepted = yield* accept(request, call, needsTask)
      const { task } = accepted
      const ready = task.until(() => isReady(task.fold) || ledger.isClosed())
      const { expiresAt } = call.caller
      yield* expiresAt === undefined
        ? ready
        : Effect.timeoutOption(ready, expiresAt - (yield* Clock.currentTimeMillis))
      if (isDecided(task.fold)) return accepted
      if (!ledger.isClosed())
        return yield* new Unauthenticated({ message: "The credential expired before the agent had answered" })
      return yield* new Unavailable({ message: "This server stopped before the agent had answered" })
    },
    (effect) => answering.during(effect)
  )

  /** The message has taken effect, so this waits for memory however long it takes, and holds no task meanwhile. */
  const answerLater = (taskId: string, weight: number, reservation: Reservation, historyLength?: number) =>
    reservation.holdEventually("reply", weight).pipe(
      Effect.andThen(Effect.provideService(ledger.open(taskId), CurrentReservation, undefined)),
      Effect.mapError(({ message }) => new StoreError({ kind: "in-doubt", message })),
      forCaller,
      Effect.flatMap(({ fold }) =>
        fold.version > 0 ? Effect.succeed(snapshotFrame(fold, historyLength).response) : taskNotFound()
      ),
      Effect.scoped
    )

  const answer = ({ id, head }: OpenTask, reservation: Reservation | undefined, historyLength?: number) => {
    const weight = weightOfHead(head)
    return reservation === undefined || reservation.tryHold("reply", weight)
      ? Effect.succeed(snapshotFrame(head.fold, historyLength).response)
      : answerLater(id, weight, reservation, historyLength)
  }

  const send: UnaryUseCase<"SendMessage"> = (request, call) => {
    const { returnImmediately, historyLength } = request.configuration ?? {}
    return Effect.withFiber((fiber) =>
      acceptUntil(request, call, returnImmediately ? isDecided : hasComeToRest, returnImmediately).pipe(
        Effect.map(({ task }) => answer(task, fiber.getRef(CurrentReservation), historyLength)),
        Effect.scoped,
        Effect.flatten
      )
    )
  }

  const sendStreaming: StreamingUseCase<"SendStreamingMessage"> = Effect.fnUntraced(
    function* (request, call) {
      const { task, fold } = yield* acceptUntil(request, call, isDecided)
      const position =
        fold === undefined && task.fold.reply === undefined ? positionOf(task, call) : undefined
      if (position !== undefined && position < task.fold.generation)
        return yield* resumeAt(ledger, task, position)
      const from = fold && task.fold.reply === undefined ? fold : task.fold
      const { generation, response, final } = snapshotFrame(from, request.configuration?.historyLength)
      // A repeated send whose turn has parked the task has its whole result in the snapshot.
      const first = new Frame(
        generation,
        response,
        final || from.turn === undefined || shownQuestion(from) !== undefined
      )
      return yield* feed(ledger, task, { first, version: from.version, liveFrom: generation })
    }
  )

  return { send, sendStreaming, idle: answering.idle }
}
