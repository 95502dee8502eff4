import * as Effect from "effect/Effect"
import { UnsupportedOperation } from "../../domain/protocol/errors.ts"
import { hasEnded } from "../../domain/task/fold.ts"
import { snapshotFrame } from "../../domain/task/frames.ts"
import { forCaller } from "../ledger/caller-errors.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { foldAt, weightOfHead } from "../ledger/read.ts"
import { reserveReply } from "../ledger/task-reader.ts"
import type { Call, StreamingUseCase } from "./call.ts"
import { feed } from "./feed.ts"

/** The generation that the caller has seen. A `Last-Event-ID` that is no position of this task is ignored. */
export const positionOf = (task: OpenTask, { serviceParameters }: Call): number | undefined => {
  const id = serviceParameters["last-event-id"]?.trim() ?? ""
  return /^[1-9]\d*$/.test(id) && Number(id) <= task.fold.generation ? Number(id) : undefined
}

/** The task as it was at `generation`, then everything after. */
export const resumeAt = Effect.fnUntraced(function* (ledger: Ledger, task: OpenTask, generation: number) {
  const now = task.fold
  const earlier = Effect.andThen(
    reserveReply(2 * weightOfHead(task.head)),
    foldAt(ledger.store, task.id, generation)
  )
  const from = generation === now.generation ? now : yield* forCaller(earlier)
  return yield* feed(ledger, task, {
    first: snapshotFrame(from),
    version: from.version,
    liveFrom: now.generation
  })
})

export const subscribe = (ledger: Ledger): StreamingUseCase<"SubscribeToTask"> =>
  Effect.fnUntraced(function* ({ id }, call) {
    const task = yield* ledger.openIn(call.scope, id)
    const position = positionOf(task, call)
    if (position === undefined && hasEnded(task.fold)) {
      return yield* new UnsupportedOperation({
        message: `The task has ended as ${task.fold.view.status.state}: get it instead of subscribing`
      })
    }
    yield* forCaller(reserveReply(weightOfHead(task.head)))
    return yield* resumeAt(ledger, task, position ?? task.fold.generation)
  })
