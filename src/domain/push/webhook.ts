/** A webhook's stored state, and every way in which it changes. Times are epoch milliseconds by the store's clock. */
import type { ProtocolVersion, TraceContext } from "../caller.ts"

/** How far a webhook has been told. */
export interface PushCursor {
  /** The last generation delivered. Delivery is due while this is behind the task's. */
  readonly generation: number
  /** The log's version at that generation, from which to read on; or 0, to read from the start. */
  readonly version: number
  /** The trace of the turn under way at that version. */
  readonly trace?: TraceContext | undefined
}

/** Primary data: a rebuild never touches it. */
export interface PushRegistration {
  readonly taskId: string
  readonly id: string
  readonly url: string
  /** The token and authentication, as text that may be encrypted. */
  readonly credentials: string | null
  /** The version that registered it, and so the form of its payloads. */
  readonly protocolVersion: ProtocolVersion
  readonly cursor: PushCursor
}

/** A registered webhook as it is stored, with how far delivery to it has come. */
export interface Webhook extends PushRegistration {
  /** When a node should take it up; while it is held, when the hold runs out. Null if it is up to date or gave up. */
  readonly dueAt: number | null
  /** The one delivery that may post to it. */
  readonly holder: string | null
  /** Failed attempts since the last success. */
  readonly failures: number
  readonly failingSince: number | null
  readonly lastError: string | null
  readonly gaveUpAt: number | null
}

/** A task while nothing can be appended to it. */
export interface LockedTask {
  readonly id: string
  readonly contextId: string
  readonly generation: number
  readonly now: number
}

export interface FailedAttempt {
  readonly error: string
  /** From 0 to 1. It spreads the wait over its upper half. */
  readonly jitter: number
  /** The least wait that the webhook asked for. */
  readonly retryAfterMillis?: number | undefined
}

/** What a delivery tells the store. */
export interface Progress {
  readonly cursor: PushCursor
  readonly outcome: "running" | "stopped" | FailedAttempt
}

export interface PushTiming {
  readonly leaseMillis: number
  readonly retryForMillis: number
}

const firstRetryMillis = 500
const longestRetryMillis = 5 * 60_000
const longestAskedMillis = 60 * 60_000

const healthy = { failures: 0, failingSince: null, lastError: null, gaveUpAt: null }

/** What deliveries are shared out by, so that one slow server cannot take them all. Short enough to index. */
export const hostOf = (url: string) => new URL(url).host.slice(0, 255)

/** Makes a resting webhook due if its task has moved on. */
const woken = (webhook: Webhook, task: LockedTask): Webhook =>
  webhook.dueAt === null && webhook.gaveUpAt === null && webhook.cursor.generation < task.generation
    ? { ...webhook, dueAt: task.now }
    : webhook

/** Forgets past failures, so that what is owed goes out at once. */
export const revived = (webhook: Webhook, task: LockedTask): Webhook =>
  woken({ ...webhook, ...healthy, dueAt: webhook.holder === null ? null : webhook.dueAt }, task)

/** One that replaces another of its id keeps that one's cursor: what was owed to the old URL goes to the new. */
export const withRegistration = (
  webhooks: ReadonlyArray<Webhook>,
  registration: PushRegistration,
  task: LockedTask
): ReadonlyArray<Webhook> => {
  const old = webhooks.find(({ id }) => id === registration.id)
  const { cursor = registration.cursor, dueAt = null, holder = null }: Partial<Webhook> = old ?? {}
  return [
    ...webhooks.filter((webhook) => webhook !== old),
    revived({ ...registration, ...healthy, cursor, dueAt, holder }, task)
  ]
}

/** What a store does to a task's webhooks as part of each append to it. */
export const afterAppend = (
  webhooks: ReadonlyArray<Webhook>,
  registration: PushRegistration | undefined,
  task: LockedTask
): ReadonlyArray<Webhook> =>
  (registration ? withRegistration(webhooks, registration, task) : webhooks).map((one) => woken(one, task))

export const claimed = (webhook: Webhook, holder: string, { now }: LockedTask, timing: PushTiming): Webhook =>
  webhook.dueAt !== null && webhook.dueAt <= now
    ? { ...webhook, holder, dueAt: now + timing.leaseMillis }
    : webhook

const waitMillis = (failures: number, { jitter, retryAfterMillis = 0 }: FailedAttempt) => {
  const backoff = (Math.min(longestRetryMillis, firstRetryMillis * 2 ** (failures - 1)) * (1 + jitter)) / 2
  return Math.round(Math.max(backoff, Math.min(retryAfterMillis, longestAskedMillis)))
}

export const progressed = (
  held: Webhook,
  { cursor, outcome }: Progress,
  task: LockedTask,
  timing: PushTiming
): Webhook => {
  const { now } = task
  const moved = cursor.generation > held.cursor.generation ? { ...held, ...healthy, cursor } : held
  if (outcome === "running") return { ...moved, dueAt: now + timing.leaseMillis }
  const released = { ...moved, holder: null, dueAt: null }
  // An append during the delivery found the webhook held and left it alone, so the task is looked at again here.
  if (outcome === "stopped") return woken(released, task)
  const failures = moved.failures + 1
  const failingSince = moved.failingSince ?? now
  const failing = { ...released, failures, failingSince, lastError: outcome.error }
  const deadline = failingSince + timing.retryForMillis
  return now >= deadline
    ? { ...failing, gaveUpAt: now }
    : { ...failing, dueAt: Math.min(deadline, now + waitMillis(failures, outcome)) }
}
