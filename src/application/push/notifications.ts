/** What a webhook is owed: the log after its cursor, read a piece at a time. */
import * as Stream from "effect/Stream"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import type { LockedTask, PushCursor, Webhook } from "../../domain/push/webhook.ts"
import { evolve } from "../../domain/task/evolve.ts"
import { initial, type TaskFold } from "../../domain/task/fold.ts"
import { snapshotFrame } from "../../domain/task/frames.ts"
import { responseOf } from "../../domain/task/traits.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { damagedLog } from "../ledger/commit.ts"
import { decodedCommitsAfter } from "../ledger/read.ts"

export interface Notification {
  /** Where the webhook stands once it has this. */
  readonly cursor: PushCursor
  /** Made when it is sent: one commit can stand for many large snapshots. */
  readonly response: () => StreamResponse
}

/** The generation of a task's first notification. One that may be a bare reply shows nothing until that is known. */
export const openingGeneration = ({ mayReply }: TaskFold) => (mayReply ? 2 : 1)

/** Past this much log, a 0.3 webhook that is behind skips the snapshots of chunks, which the next one includes. */
const skipChunksFromBytes = 256 * 1024

/**
 * In 1.0, the frames that a stream would carry. In 0.3, the whole task at each generation, for which the log is
 * folded from its start.
 */
export const notificationsOf = (
  store: Pick<TaskStore["Service"], "commits">,
  { cursor, protocolVersion }: Webhook,
  task: LockedTask
): Stream.Stream<Notification, StoreError> =>
  Stream.suspend(() => {
    const wantsSnapshots = protocolVersion === "0.3"
    const fromStart = wantsSnapshots || cursor.version === 0
    let { generation, version, trace }: PushCursor = fromStart ? { generation: 0, version: 0 } : cursor
    let fold = fromStart ? initial(task.id) : undefined
    let bytes = 0

    return decodedCommitsAfter(store, task.id, version).pipe(
      Stream.map((commit) => {
        const notifications: Array<Notification> = []
        bytes += commit.bytes
        for (const event of commit.events.slice(version - commit.after)) {
          version++
          const folded = (fold &&= evolve(fold, event))
          if (event.type === "MessageAccepted") trace = event.request.trace
          const update = responseOf({ taskId: task.id, contextId: task.contextId }, event)
          if (update === undefined || ++generation <= cursor.generation) continue
          const isSuperseded = update.artifactUpdate && generation < task.generation
          if (wantsSnapshots && isSuperseded && bytes > skipChunksFromBytes) continue
          const isSnapshot = folded && (wantsSnapshots || generation === openingGeneration(folded))
          notifications.push({
            cursor: { generation, version, trace },
            response: () => (isSnapshot ? snapshotFrame(folded).response : update)
          })
        }
        return notifications
      }),
      Stream.flattenIterable,
      // A log that ends before its task's generation would leave the webhook due for ever.
      Stream.concat(
        Stream.suspend(() =>
          generation < task.generation ? Stream.fail(damagedLog(task.id, version)) : Stream.empty
        )
      )
    )
  })
