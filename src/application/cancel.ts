import * as Effect from "effect/Effect"
import { toTask } from "../domain/view.ts"
import type { UnaryUseCase } from "./call.ts"
import type { Ledger } from "./ledger.ts"
import type { Worker } from "./turn/worker.ts"
import { appliedForCaller } from "./verdict.ts"

/** An append like any other, from any node. The worker that holds the claim sees it and stops the turn. */
export const cancel = (ledger: Ledger, worker: Worker): UnaryUseCase<"CancelTask"> =>
  Effect.fnUntraced(function* ({ id, metadata }, { scope }) {
    const task = yield* ledger.openIn(scope, id)
    const { after } = yield* ledger.submit(task, { command: { type: "Cancel", metadata } }).pipe(
      Effect.flatMap(appliedForCaller),
      Effect.tap(({ before, after }) =>
        Effect.sync(() => {
          if (before.claim === undefined && after.version > before.version) worker.cleanUpCanceled(after)
        })
      ),
      // The clean-up is owed even if the caller has gone by the time the cancel is committed.
      Effect.uninterruptible
    )
    return toTask(after.view)
  }, Effect.scoped)
