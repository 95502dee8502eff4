/** What `export` and `import` do. */
import * as Effect from "effect/Effect"
import type { AuditError, TaskAudit } from "../../application/audit/finding.ts"
import { type ExportOptions, exportStore } from "../../application/audit/export.ts"
import { importStore } from "../../application/audit/import.ts"
import { countTasks } from "../../application/audit/walk.ts"
import { readLines, writeNew } from "./files.ts"
import { CommandFailure, counted, joined, print, printAll, warn } from "../shared/output.ts"
import { showProgress } from "../shared/progress.ts"
import { findingLines } from "./render.ts"
import { type ReportInput, type StoreInput, withStore } from "../shared/store.ts"

export const runExport = (input: StoreInput & ExportOptions & { readonly file: string }) =>
  Effect.gen(function* () {
    const { onProgress, erase } = yield* showProgress(
      countTasks(input),
      input.file !== "-" || !process.stdout.isTTY
    )
    let damaged = 0
    const onDamage = (result: TaskAudit) => {
      damaged++
      erase()
      findingLines(result).forEach(warn)
    }
    let plain = 0
    const lines = exportStore({ ...input, onProgress, onDamage, onPlainCredentials: () => plain++ })
    yield* input.file === "-" ? printAll(lines) : writeNew(input.file, joined(lines))
    erase()
    if (plain > 0) warn(`Left out the credentials of ${counted(plain, "webhook")}: they are not encrypted`)
    if (damaged === 0) return
    return yield* new CommandFailure({
      message: `The export is complete, but holds ${counted(damaged, "damaged log")}: import it with --keep-going`
    })
  }).pipe(Effect.scoped, withStore(input, "read"))

export const runImport = Effect.fnUntraced(function* (
  input: ReportInput & { readonly file: string; readonly keepGoing: boolean }
) {
  const lines = yield* readLines(input.file)
  let faults = 0
  const onFault = ({ message }: AuditError) => {
    faults++
    warn(message)
  }
  const totals = yield* importStore(lines, input.keepGoing ? { onFault } : {}).pipe(
    withStore(input, "create")
  )
  const summary = Object.entries(totals).map(
    ([what, { imported, present }]) => `${what}: ${imported} imported, ${present} there already`
  )
  yield* print(input.json ? [JSON.stringify({ ...totals, faults })] : summary)
  if (faults > 0) return yield* new CommandFailure({ message: `Left out ${counted(faults, "record")}` })
}, Effect.scoped)
