/**
 * Where webhooks are kept. A store without this port serves agents that send no push notifications. A store with
 * it also applies `afterAppend` to a task's webhooks in the transaction of each append.
 */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { LockedTask, Webhook } from "../../domain/push/webhook.ts"
import type { StoreError } from "./task-store.ts"

/** What tells a webhook from every other. */
export type WebhookKey = Pick<Webhook, "taskId" | "id">

/** Pure. Gives all the webhooks that the task is to have, the unchanged ones as the same objects. */
export type WebhookChange = (webhooks: ReadonlyArray<Webhook>, task: LockedTask) => ReadonlyArray<Webhook>

/** A task with all the webhooks that a change has left it. */
export interface ChangedTask {
  readonly task: LockedTask
  readonly webhooks: ReadonlyArray<Webhook>
}

/** Which due webhooks to give. */
export interface DueQuery {
  readonly agents: ReadonlyArray<string>
  /** Leaves out the webhooks whose `hostOf` is one of these. */
  readonly exceptHosts: ReadonlyArray<string>
  /** Leaves out the webhooks of these owners' tasks. */
  readonly exceptOwners: ReadonlyArray<string>
  readonly limit: number
}

/** A webhook that a node should take up, with what deliveries are shared out by. */
export interface DueWebhook extends WebhookKey {
  /** `hostOf` its URL. */
  readonly host: string
  /** Its task's. */
  readonly owner: string
}

/** Optional. Push notifications need it. */
export class PushStore extends Context.Service<
  PushStore,
  {
    /** A task's webhooks, in any order. */
    readonly webhooksOf: (taskId: string) => Effect.Effect<ReadonlyArray<Webhook>, StoreError>
    /**
     * Changes the webhooks of those tasks that exist, in one transaction that no append to them and no other
     * change of them can overlap. Durable once this succeeds.
     */
    readonly change: (
      taskIds: ReadonlyArray<string>,
      change: WebhookChange
    ) => Effect.Effect<ReadonlyArray<ChangedTask>, StoreError>
    /** Webhooks of these agents' tasks whose `dueAt` has come, earliest first. */
    readonly due: (query: DueQuery) => Effect.Effect<ReadonlyArray<DueWebhook>, StoreError>
    /** Ends when a commit of this process has made a webhook due. Only a hint: `due` is also polled. */
    readonly nextDue: Effect.Effect<void>
    /** Webhooks that gave up, in falling order of `gaveUpAt`, `taskId` and `id`, from the one after `after`. */
    readonly givenUp: (limit: number, after?: Webhook) => Effect.Effect<ReadonlyArray<Webhook>, StoreError>
    /** How many notifications are owed to webhooks that have not given up. */
    readonly backlog: Effect.Effect<number, StoreError>
  }
>()("a2a-ledger/PushStore") {}

/** Whether a change has made a webhook due just now. */
export const hasComeDue = ({ task, webhooks }: ChangedTask) =>
  webhooks.some(({ dueAt }) => dueAt === task.now)

/** A store's `nextDue`, to be signalled after each commit in which something `hasComeDue`. */
export const makeDueHint = () => {
  const latch = Latch.makeUnsafe()
  const signal = () => {
    latch.openUnsafe()
    latch.closeUnsafe()
  }
  return { next: latch.await, signal }
}

export {
  afterAppend,
  hostOf,
  type LockedTask,
  type PushCursor,
  type PushRegistration,
  type Webhook
} from "../../domain/push/webhook.ts"
