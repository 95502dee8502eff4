/** When a snapshot is worth writing: at the end, and whenever the tail outweighs the last one. */
import { hasEnded } from "../../domain/task/fold.ts"
import type { Head } from "../../domain/task/row.ts"
import type { Restored } from "./read.ts"

/** A shorter tail folds faster than a snapshot is written. */
const smallestTail = 16 * 1024
/** A log of fewer events is read as quickly as a snapshot, however large they are. */
const fewestEvents = 32
/** A larger snapshot is mostly a copy of files that the log holds already, and no quicker to read. */
const largestSnapshot = 2 * 2 ** 20

/** Once true it stays true: the log gets no further snapshot. */
export const hasOutgrownSnapshots = (last: Restored["snapshot"], { logBytes }: Head) =>
  last.bytes + logBytes - last.logBytes > largestSnapshot

export const wantsSnapshot = (last: Restored["snapshot"], head: Head) =>
  !hasOutgrownSnapshots(last, head) &&
  (hasEnded(head.fold) ||
    (head.fold.version >= fewestEvents && head.logBytes - last.logBytes > Math.max(smallestTail, last.bytes)))
