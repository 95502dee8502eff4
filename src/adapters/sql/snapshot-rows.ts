import type { Snapshot } from "../../ports/store/task-store.ts"
import type { Insert, Table } from "./dialect.ts"

/** Replaces the snapshots of those tasks that come with one. */
export const snapshotInsert = (
  table: Table,
  tasks: ReadonlyArray<{ readonly taskId: string; readonly snapshot: Snapshot | undefined }>
): Insert => ({
  table,
  rows: tasks.flatMap(({ taskId, snapshot }) =>
    snapshot ? [[taskId, snapshot.version, snapshot.body]] : []
  ),
  overwrite: ["version", "body"]
})
