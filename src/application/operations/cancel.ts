import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { toTask } from "../../domain/task/view.ts"
import type { UnaryUseCase } from "./call.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { Verdict } from "../ledger/proposal.ts"
import type { Worker } from "../worker/worker.ts"
import { appliedForCaller } from "./caller-errors.ts"

/** An append like any other, from any node. The worker that holds the claim sees it and stops the turn. */
export const cancel = (ledger: Ledger, worker: Worker): UnaryUseCase<"CancelTask"> => {
  // With no turn to stop, the clean-up falls to this node, even if the caller has gone by then.
  const settle = (verdict: Verdict) => {
    if (Result.isFailure(verdict)) return
    const { before, after } = verdict.success
    if (before.claim === undefined && after.version > before.version) worker.cleanUpCanceled(after)
  }

  return Effect.fnUntraced(function* ({ id, metadata }, { scope }) {
    const task = yield* ledger.openIn(scope, id)
    const verdict = yield* ledger.submit(task, { command: { type: "Cancel", metadata }, settle })
    return toTask((yield* appliedForCaller(verdict)).after.view)
  }, Effect.scoped)
}
