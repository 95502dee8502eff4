/**
 * How a failed task names its retry. Its log has ended, and receipts and consumers rely on that, so the link is an
 * idempotency key. The retry's first commit takes it, which is also why a task gets only one.
 */
import * as Effect from "effect/Effect"
import type { TaskScope } from "../../domain/caller.ts"
import type { IdempotencyKey, StoreError, TaskStore } from "../../ports/store/task-store.ts"

/** No send can use a key with a space in it. */
export const retryKey = (failedId: string): IdempotencyKey => ({
  key: `retry ${failedId}`,
  fingerprint: "retry"
})

/** The id of a task's retry, if it has one. */
export const findRetry = (
  store: Pick<TaskStore["Service"], "findKey">,
  { id, scope }: { readonly id: string; readonly scope: TaskScope }
): Effect.Effect<string | undefined, StoreError> =>
  Effect.map(store.findKey(scope, retryKey(id).key), (record) => record?.taskId)
