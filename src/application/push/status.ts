/** What an operator sees of webhooks and can do about them. No key is needed, and no credential is shown. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ProtocolVersion } from "../../domain/caller.ts"
import { hostOf, revived, type Webhook } from "../../domain/push/webhook.ts"
import { PushStore } from "../../ports/store/push-store.ts"

/** How delivery to one webhook stands. */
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

const pageSize = 256

// Latest first, so that one that gives up again meanwhile does not come round a second time.
const givenUp = Stream.paginate(undefined, (after: Webhook | undefined) =>
  Effect.map(
    PushStore.use((store) => store.givenUp(pageSize, after)),
    (page) => [page, Arr.get(page, pageSize - 1)] as const
  )
)

/** The webhooks that gave up, latest first. */
export const failedPushes = Stream.map(givenUp, statusOf)

/** Has running nodes send again what webhooks gave up on, from where each stopped. Gives their status before the retry. */
export const retryPushes = Effect.fnUntraced(function* (filter: PushFilter = {}) {
  const store = yield* PushStore
  const matches = ({ id, gaveUpAt }: Webhook) => gaveUpAt !== null && id === (filter.id ?? id)
  const revive = (found: ReadonlyArray<Webhook>) => {
    const byTask = Map.groupBy(found, ({ taskId }) => taskId)
    const isFound = (one: Webhook) => byTask.get(one.taskId)?.some(({ id }) => id === one.id)
    return store.change([...byTask.keys()], (webhooks, task) =>
      webhooks.map((one) => (isFound(one) && matches(one) ? revived(one, task) : one))
    )
  }
  const candidates =
    filter.taskId === undefined ? givenUp : Stream.fromArrayEffect(store.webhooksOf(filter.taskId))
  return yield* candidates.pipe(
    Stream.filter(matches),
    Stream.mapArrayEffect((found) => Effect.as(revive(found), found)),
    Stream.map(statusOf),
    Stream.runCollect
  )
})
