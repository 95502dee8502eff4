/** What `audit` does. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { audit } from "../../application/audit/audit.ts"
import { noSuchTask } from "../../application/audit/error.ts"
import type { TaskFilter } from "../../application/audit/walk.ts"
import { counted, failIf, print, printAll } from "./output.ts"
import { showProgress } from "./progress.ts"
import { verdictLines } from "./render.ts"
import { type ReportInput, withStore } from "./store.ts"

export const runAudit = (input: ReportInput & TaskFilter) =>
  Effect.gen(function* () {
    const { onProgress, erase } = yield* showProgress(input)
    let audited = 0
    let damaged = 0
    yield* audit({ ...input, onProgress }).pipe(
      Stream.filter(({ findings }) => {
        audited++
        return findings.length > 0
      }),
      Stream.map((verdict) => {
        damaged++
        erase()
        return input.json ? [JSON.stringify(verdict)] : verdictLines(verdict)
      }),
      Stream.flattenIterable,
      printAll
    )
    erase()
    if (input.taskId !== undefined && audited === 0) return yield* noSuchTask(input.taskId)
    const outcome = damaged === 0 ? "no damage" : `${damaged.toLocaleString("en")} damaged`
    yield* print([
      input.json ? JSON.stringify({ audited, damaged }) : `Audited ${counted(audited, "task")}: ${outcome}`
    ])
    return yield* failIf(damaged > 0)
  }).pipe(Effect.scoped, withStore(input, "read"))
