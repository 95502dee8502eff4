/** What an operator sees of webhooks and can do about them. No key is needed, and no credential is shown. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { ProtocolVersion } from "../../domain/caller.ts"
import { hostOf, revived, type Webhook } from "../../domain/push/webhook.ts"
import { PushStore } from "../../ports/push-store.ts"

export interface PushStatus {
  readonly taskId: string
  readonly id: string
  /** Without the path and query, which may be secret. */
  readonly host: string
  readonly protocolVersion: ProtocolVersion
  readonly state: "up-to-date" | "delivering" | "retrying" | "gave-up"
  /** The last generation that the webhook acknowledged. */
  readonly delivered: number
  readonly failures: number
  readonly lastError?: string | undefined
  readonly gaveUpAt?: string | undefined
}

/** All webhooks unless one is given. */
export interface PushFilter {
  readonly taskId?: string | undefined
  /** A configuration's id. */
  readonly id?: string | undefined
}

const stateOf = ({ gaveUpAt, dueAt, failures }: Webhook): PushStatus["state"] =>
  gaveUpAt !== null ? "gave-up" : dueAt === null ? "up-to-date" : failures > 0 ? "retrying" : "delivering"

const statusOf = (webhook: Webhook): PushStatus => ({
  taskId: webhook.taskId,
  id: webhook.id,
  host: hostOf(webhook.url),
  protocolVersion: webhook.protocolVersion,
  state: stateOf(webhook),
  delivered: webhook.cursor.generation,
  failures: webhook.failures,
  lastError: webhook.lastError ?? undefined,
  gaveUpAt: webhook.gaveUpAt === null ? undefined : new Date(webhook.gaveUpAt).toISOString()
})

/** How each of a task's webhooks stands. */
export const pushStatus = (taskId: string) =>
  PushStore.use((store) => Effect.map(store.webhooksOf(taskId), (webhooks) => webhooks.map(statusOf)))

/** The webhooks that gave up, longest ago first. */
export const failedPushes = PushStore.use((store) =>
  Effect.map(store.givenUp, (webhooks) => webhooks.map(statusOf))
)

const tasksPerChange = 256

/** Has running nodes send again what webhooks gave up on, from where each stopped. Gives them as they stood. */
export const retryPushes = Effect.fnUntraced(function* (filter: PushFilter = {}) {
  const store = yield* PushStore
  const matches = ({ id, gaveUpAt }: Webhook) => gaveUpAt !== null && id === (filter.id ?? id)
  const found = (yield* filter.taskId === undefined ? store.givenUp : store.webhooksOf(filter.taskId)).filter(
    matches
  )
  for (const taskIds of Arr.chunksOf(new Set(found.map(({ taskId }) => taskId)), tasksPerChange)) {
    yield* store.change(taskIds, (webhooks, task) =>
      webhooks.map((one) => (matches(one) ? revived(one, task) : one))
    )
  }
  return found.map(statusOf)
})
