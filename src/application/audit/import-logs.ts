/** Storing verified pieces of logs beside whatever the store holds of the same tasks. */
import * as Effect from "effect/Effect"
import { type Head, rowOf } from "../../domain/task/row.ts"
import { Archive, type LogTip, type Restoration } from "../../ports/store/archive.ts"
import { type Snapshot, type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import type { AuditError } from "./finding.ts"
import { faultAt, type Line } from "./export-format.ts"

/** A run of one task's commits. Only a large log comes in more than one. */
export interface Piece {
  readonly taskId: string
  readonly commits: ReadonlyArray<Line<"commit">>
  /** The projections after its last commit. */
  readonly head: Head
  readonly snapshot: Snapshot | undefined
  readonly isLast: boolean
}

/** `present`: the store has all of the piece already. An error says that it has another history. */
export type PieceOutcome = "imported" | "present" | AuditError

const conflictAt = ({ line, taskId, version }: Line<"commit">) =>
  faultAt(line, `task ${taskId}: the store has another history of it by version ${version}`)

/** The piece's last commit that the store's log reaches, which the store must then have too. */
const lastShared = ({ commits }: Piece, tip: LogTip) => commits.findLast(({ after }) => after < tip.version)

const isInStore = (commit: Line<"commit">, tip: LogTip) =>
  commit.version >= tip.version
    ? Effect.succeed(commit.hash === tip.hash)
    : TaskStore.use((store) => store.commits(commit.taskId, commit.after, 1)).pipe(
        Effect.map(([stored]) => stored?.hash === commit.hash)
      )

// A new task gets its row with its last piece, so that no worker takes up half of a log.
const restorationOf = ({ taskId, commits, head, snapshot, isLast }: Piece, tip: LogTip | undefined) => {
  const logEnd = Math.max(tip?.version ?? 0, commits[0]?.after ?? 0)
  const isShown = isLast || tip?.hasRow === true
  return {
    taskId,
    logEnd,
    commits: commits.filter(({ version }) => version > logEnd),
    row: isShown ? rowOf(head) : undefined,
    snapshot: isShown ? snapshot : undefined
  } satisfies Restoration
}

const planFor = Effect.fnUntraced(function* (piece: Piece, tip: LogTip | undefined) {
  const shared = tip && lastShared(piece, tip)
  if (tip && shared && !(yield* isInStore(shared, tip))) return conflictAt(shared)
  const ahead = (tip?.version ?? 0) - piece.head.fold.version
  const lacksRow = piece.isLast && tip?.hasRow === false
  return ahead > 0 || (ahead === 0 && !lacksRow) ? "present" : restorationOf(piece, tip)
})

/** At most one piece for a task. With `stopAtConflict`, nothing behind a conflict is stored. */
export const storePieces = Effect.fnUntraced(function* (
  pieces: ReadonlyArray<Piece>,
  stopAtConflict: boolean
): Effect.fn.Return<ReadonlyMap<Piece, PieceOutcome>, StoreError, Archive | TaskStore> {
  const outcomes = new Map<Piece, PieceOutcome>()
  if (pieces.length === 0) return outcomes
  const archive = yield* Archive
  const tips = yield* archive.tips(pieces.map(({ taskId }) => taskId))
  const writes = new Map<Piece, Restoration>()
  for (const piece of pieces) {
    const plan = yield* planFor(piece, tips.get(piece.taskId))
    if (plan !== "present" && "logEnd" in plan) writes.set(piece, plan)
    else outcomes.set(piece, plan)
    if (stopAtConflict && plan instanceof Error) break
  }
  const stored = writes.size === 0 ? [] : yield* archive.restore([...writes.values()])
  for (const [index, piece] of [...writes.keys()].entries()) {
    const changed = `task ${piece.taskId}: it changed in the store during the import`
    outcomes.set(piece, stored[index] ? "imported" : faultAt(piece.commits[0]?.line ?? 0, changed))
  }
  return outcomes
})
