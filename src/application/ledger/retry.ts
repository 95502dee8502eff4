/** What the writer does next when the store has failed a group of commits. */
import type { StoreError } from "../../ports/store/task-store.ts"

export interface FailedWrite {
  readonly kind: StoreError["kind"]
  /** How many tasks' commits the group holds. */
  readonly size: number
  /** An earlier send of the same bytes may have been stored. */
  readonly isInDoubt: boolean
  /** Since the group was first sent. */
  readonly elapsedMillis: number
}

export type NextStep =
  /** One commit may be at fault, so each is sent alone. */
  | { readonly action: "split" }
  /** Nothing was stored, and nothing will be. */
  | { readonly action: "give-up" }
  /** Nothing was stored. The commands are decided again after a pause. */
  | { readonly action: "decide-again" }
  /** Only the log can tell whether the earlier send was stored. */
  | { readonly action: "check-log" }
  /** The same bytes go again: either they land now, or they conflict with themselves. */
  | { readonly action: "resend"; readonly pause: boolean; readonly tellCallers: boolean }

/** How long a caller is kept waiting for a commit in doubt to be settled. */
export const patienceMillis = 2_000

export const nextStep = ({ kind, size, isInDoubt, elapsedMillis }: FailedWrite): NextStep => {
  if (kind === "rejected") return { action: size > 1 ? "split" : isInDoubt ? "check-log" : "give-up" }
  if (kind === "unavailable" && !isInDoubt) return { action: "decide-again" }
  const isOverdue = elapsedMillis >= patienceMillis
  return { action: "resend", pause: isInDoubt || isOverdue, tellCallers: isOverdue }
}
