import * as Effect from "effect/Effect"
import { toTask } from "../domain/view.ts"
import type { UnaryUseCase } from "./call.ts"
import type { Ledger } from "./ledger.ts"

export const get =
  (ledger: Ledger): UnaryUseCase<"GetTask"> =>
  ({ id, historyLength }, { scope }) =>
    Effect.map(ledger.readIn(scope, id), (fold) => toTask(fold.view, { historyLength }))
