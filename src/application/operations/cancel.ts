import * as Effect from "effect/Effect"
import { toTask } from "../../domain/task/view.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { Worker } from "../worker/worker.ts"
import type { UnaryUseCase } from "./call.ts"
import { appliedForCaller } from "./caller-errors.ts"

/** An append like any other, from any node. The worker that holds the claim sees it, stops the turn and cleans up. */
export const cancel = (ledger: Ledger, worker: Worker): UnaryUseCase<"CancelTask"> =>
  Effect.fnUntraced(function* ({ id, metadata }, { agent, scope }) {
    const task = yield* ledger.openIn(scope, id)
    const command = { type: "Cancel", metadata, hasOnCancel: worker.hasOnCancel(agent.name) } as const
    const result = yield* ledger.submit(task, command, { alongWith: () => worker.claimAtOnce(task, scope) })
    return toTask((yield* appliedForCaller(result)).after.view)
  }, Effect.scoped)
