/** How a node stops, so that callers notice as little as they can: docs/operations.md tells it in order. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { waitAtMost } from "../support/interruption.ts"
import { WaitGroup } from "../support/wait-group.ts"
import type { Ledger } from "./ledger/ledger.ts"
import type { Settings } from "./settings.ts"
import type { Lease } from "./worker/lease.ts"
import type { Worker } from "./worker/worker.ts"

/** How long the last commits get when a node stops. Past it, its lease runs out as after a crash. */
const handOverMillis = 3_000
/** Open connections may bring sends after the port has closed. After this long without one, no more are expected. */
const silenceMillis = 250
/** How long the last sends get, even if the turns have used up the drain. */
const lastSendsMillis = 3_000

export interface Shutdown {
  /** Holds the sends that are waiting for their answer, or streaming it. */
  readonly sends: WaitGroup
  /** Whether a node that is stopping may take a message: only if it need not run the turn itself. */
  readonly takesMessages: Effect.Effect<boolean>
  /** The first half: running turns finish or are handed over. A server closes its port after this. */
  readonly drain: Effect.Effect<void>
  /** Drains, lets the last sends end, and ends the streams. */
  readonly finish: Effect.Effect<void>
}

export const makeShutdown = Effect.fnUntraced(function* (
  ledger: Ledger,
  worker: Worker,
  lease: Lease,
  { runsTurns, drainMillis, lingerMillis }: Settings
): Effect.fn.Return<Shutdown> {
  const sends = new WaitGroup()
  const hasRelief = runsTurns ? yield* Effect.cachedWithTTL(lease.hasPeer, 500) : Effect.succeed(true)
  const ifRelieved = (effect: Effect.Effect<unknown>) => Effect.when(effect, hasRelief)
  const withinDrain = (millis: number) => Math.min(millis, drainMillis)

  /** Gives the time at which the drain runs out. */
  const drain = yield* Effect.cached(
    Effect.gen(function* () {
      const deadline = (yield* Clock.currentTimeMillis) + drainMillis
      worker.stopClaiming()
      const linger = ifRelieved(Effect.sleep(lingerMillis))
      const turns = Effect.all([worker.released, worker.quiet])
      yield* waitAtMost(drainMillis, Effect.all([lease.retire, linger, turns], { concurrency: "unbounded" }))
      worker.handOverAll()
      yield* waitAtMost(handOverMillis, Effect.all([worker.released, lease.end]))
      return deadline
    })
  )

  const lastSends: Effect.Effect<void> = Effect.flatMap(sends.idle, () => {
    const { entered } = sends
    return Effect.flatMap(Effect.sleep(silenceMillis), () =>
      sends.entered === entered ? Effect.void : lastSends
    )
  })

  const finish = yield* Effect.cached(
    Effect.gen(function* () {
      const left = (yield* drain) - (yield* Clock.currentTimeMillis)
      yield* waitAtMost(Math.max(left, withinDrain(lastSendsMillis)), ifRelieved(lastSends))
      ledger.close()
      const [, stopped] = yield* Effect.all(
        [waitAtMost(handOverMillis, ledger.flushed), waitAtMost(handOverMillis, worker.quiet)],
        { concurrency: "unbounded" }
      )
      if (stopped._tag === "None")
        yield* Effect.logWarning("A turn did not stop when it was interrupted, and is left behind")
    })
  )

  return {
    sends,
    takesMessages: Effect.map(hasRelief, (isRelieved) => isRelieved && !ledger.isClosed()),
    drain: Effect.asVoid(drain),
    finish
  }
})
