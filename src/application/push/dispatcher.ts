/**
 * Schedules this node's deliveries. Each round stores their progress, renews their holds and claims what has
 * come due, all in one transaction. With nothing to deliver, a round is one read.
 */
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Latch from "effect/Latch"
import { claimed, hostOf, progressed, type PushTiming, type Webhook } from "../../domain/push/webhook.ts"
import type { DueWebhook, PushStore } from "../../ports/store/push-store.ts"
import { traceIdOf } from "../../ports/telemetry.ts"
import { waitAtMost } from "../../support/interruption.ts"
import { supervise } from "../../support/supervise.ts"
import { WaitGroup } from "../../support/wait-group.ts"
import { type Delivery, deliveryOf, isHeldBy } from "./delivery.ts"
import { DeliverySlots } from "./slots.ts"

export interface DispatchSettings extends PushTiming {
  readonly nodeId: string
  readonly agents: ReadonlyArray<string>
  /** How long deliveries may go on when the node stops. */
  readonly graceMillis: number
}

const claimsPerRound = 64
const pollMillis = 1_000
/** How long the last round gets. Past it, the holds run out as after a crash. */
const releaseMillis = 2_000

const logFailure = ({ taskId, id, url, cursor, failures, lastError, gaveUpAt }: Webhook) => {
  // The retries in between would only repeat the first warning.
  if (gaveUpAt === null && failures > 1) return Effect.void
  return Effect.annotateLogs(
    gaveUpAt === null
      ? Effect.logWarning(`A push notification failed and will be retried: ${lastError}`)
      : Effect.logError(`A webhook gave up after ${failures} attempts: ${lastError}`),
    {
      taskId,
      configId: id,
      host: hostOf(url),
      ...(cursor.trace && { traceId: traceIdOf(cursor.trace) })
    }
  )
}

export const dispatch = Effect.fnUntraced(function* (
  store: PushStore["Service"],
  deliver: (delivery: Delivery) => Effect.Effect<void>,
  settings: DispatchSettings
) {
  const fibers = yield* FiberSet.make()
  const fork = yield* FiberSet.runtime(fibers)()
  /** Those that are running, and those whose end has yet to be stored. */
  const deliveries = new Set<Delivery>()
  const running = new WaitGroup()
  const wake = Latch.makeUnsafe(true)
  let renewalDue = false
  let rounds = 0

  const start = (delivery: Delivery) => {
    deliveries.add(delivery)
    fork(running.during(Effect.andThen(deliver(delivery), wake.open)))
  }

  /** Stores the progress of deliveries and claims the webhooks that are due, in one transaction. */
  const reportAndClaim = Effect.fnUntraced(function* (due: ReadonlyArray<DueWebhook>) {
    const wanted = Map.groupBy(due, ({ taskId }) => taskId)
    // A hold of this node's own that has run out is renewed, not claimed a second time.
    const reporting = [...deliveries].filter(
      ({ outcome, task }) => renewalDue || outcome !== "running" || wanted.has(task.id)
    )
    renewalDue = false
    const taskIds = new Set([...wanted.keys(), ...reporting.map(({ task }) => task.id)])
    if (taskIds.size === 0) return
    const ended = reporting.filter(({ outcome }) => outcome !== "running")
    // Copies, since the deliveries go on during the transaction.
    const reports = Map.groupBy(
      reporting.map((delivery) => ({ ...delivery })),
      ({ task }) => task.id
    )
    const holder = `${settings.nodeId}.${++rounds}`

    const changed = yield* store.change([...taskIds], (webhooks, task) =>
      webhooks.map((webhook) => {
        const report = reports.get(task.id)?.find((one) => isHeldBy(webhook, one))
        if (report) return progressed(webhook, report, task, settings)
        const isWanted = wanted.get(task.id)?.some(({ id }) => id === webhook.id)
        return isWanted ? claimed(webhook, holder, task, settings) : webhook
      })
    )

    for (const delivery of ended) deliveries.delete(delivery)
    for (const { task, webhooks } of changed) {
      for (const webhook of webhooks) {
        const outcome = reports.get(task.id)?.find((one) => one.webhook.id === webhook.id)?.outcome
        if (webhook.holder === holder) start(deliveryOf(webhook, task, wanted.get(task.id)?.[0]?.owner ?? ""))
        else if (typeof outcome === "object" && webhook.failures > 0) yield* logFailure(webhook)
      }
    }
  })

  const claimDue = Effect.gen(function* () {
    const slots = new DeliverySlots([...deliveries].filter(({ outcome }) => outcome === "running"))
    const query = { agents: settings.agents, ...slots.exhausted, limit: claimsPerRound }
    const due = slots.free > 0 ? yield* store.due(query) : []
    yield* reportAndClaim(due.filter((webhook) => slots.take(webhook)))
    if (due.length === claimsPerRound) wake.openUnsafe()
  })

  // An outage only delays deliveries: the node's lease reports it, and the next round tries again.
  const round = (claiming: boolean) =>
    Effect.catch(claiming ? claimDue : reportAndClaim([]), ({ kind, message }) =>
      kind === "rejected" ? Effect.logError(`Push notifications are held up: ${message}`) : Effect.void
    )
  const forever = (effect: Effect.Effect<unknown>) => supervise("The push dispatcher", effect)

  // Added before the loops, so it runs when they have stopped.
  yield* Effect.addFinalizer(() =>
    Effect.gen(function* () {
      if (settings.graceMillis > 0)
        yield* waitAtMost(settings.graceMillis, Effect.andThen(round(true), running.idle))
      yield* FiberSet.clear(fibers)
      yield* waitAtMost(releaseMillis, round(false))
    })
  )
  yield* forever(
    wake.await.pipe(Effect.andThen(Effect.yieldNow), Effect.andThen(wake.close), Effect.andThen(round(true)))
  )
  yield* forever(Effect.andThen(store.nextDue, wake.open))
  yield* forever(Effect.delay(wake.open, pollMillis))
  yield* forever(
    Effect.delay(
      Effect.sync(() => (renewalDue = deliveries.size > 0) && wake.openUnsafe()),
      Math.min(pollMillis, settings.leaseMillis / 3)
    )
  )
})
