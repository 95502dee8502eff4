import * as Effect from "effect/Effect"
import { toTask } from "../../domain/task/view.ts"
import { appliedForCaller } from "../ledger/caller-errors.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { Worker } from "../worker/worker.ts"
import { answerAfter } from "./answer.ts"
import type { UnaryUseCase } from "./call.ts"

/** An append like any other, from any node. The worker that holds the claim sees it, stops the turn and cleans up. */
export const cancel =
  (ledger: Ledger, worker: Worker): UnaryUseCase<"CancelTask"> =>
  ({ id, metadata }, { agent, scope }) => {
    const command = { type: "Cancel", metadata, hasOnCancel: worker.hasOnCancel(agent.name) } as const
    const canceled = Effect.tap(ledger.openIn(scope, id), (task) =>
      Effect.flatMap(
        ledger.submit(task, command, { alongWith: () => worker.claimAtOnce(task, scope) }),
        appliedForCaller
      )
    )
    return answerAfter(ledger, canceled, ({ view }) => toTask(view))
  }
