/** Answering a call that has changed its task. It is never refused for lack of memory: its reply waits instead. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type A2AError, taskNotFound } from "../../domain/protocol/errors.ts"
import type { TaskFold } from "../../domain/task/fold.ts"
import { StoreError } from "../../ports/store/task-store.ts"
import { forCaller } from "../ledger/caller-errors.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { weightOfHead } from "../ledger/read.ts"
import { CurrentReservation, type Reservation } from "../memory-budget.ts"

/** It holds no task while it waits, and so reads the task again. */
const answerLater = <A>(
  ledger: Ledger,
  taskId: string,
  weight: number,
  reservation: Reservation,
  render: (fold: TaskFold) => A
) =>
  reservation.holdEventually("reply", weight).pipe(
    Effect.andThen(Effect.provideService(ledger.open(taskId), CurrentReservation, undefined)),
    Effect.mapError(({ message }) => new StoreError({ kind: "in-doubt", message })),
    forCaller,
    Effect.flatMap(({ fold }) => (fold.version > 0 ? Effect.succeed(render(fold)) : taskNotFound())),
    Effect.scoped
  )

/** Makes the change, and answers with what `render` makes of the task once there is memory to send that. */
export const answerAfter = <A>(
  ledger: Ledger,
  change: Effect.Effect<OpenTask, A2AError, Scope.Scope>,
  render: (fold: TaskFold) => A
): Effect.Effect<A, A2AError> =>
  Effect.withFiber((fiber) => {
    const reservation = fiber.getRef(CurrentReservation)
    const answer = ({ id, head }: OpenTask): Effect.Effect<A, A2AError> => {
      const weight = weightOfHead(head)
      return reservation === undefined || reservation.tryHold("reply", weight)
        ? Effect.succeed(render(head.fold))
        : answerLater(ledger, id, weight, reservation, render)
    }
    return Effect.flatten(Effect.scoped(Effect.map(change, answer)))
  })
