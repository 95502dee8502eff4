/** A node's one lease, which stands for all its claims. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type AgentVersion, Leases } from "../../ports/store/leases.ts"
import type { StoreError } from "../../ports/store/task-store.ts"
import { supervise } from "../../support/supervise.ts"
import type { Ledger } from "../ledger/ledger.ts"

export interface Lease {
  readonly millis: number
  /** The last renewal reached the store. */
  readonly isConnected: () => boolean
  /** After an outage every lease has run out, so the others first get a whole lease's time to renew. */
  readonly mayJudgeOthers: () => boolean
  /** Another live worker runs each of this node's agents, and is not stopping. False where the store cannot tell. */
  readonly hasPeer: Effect.Effect<boolean>
  /** Keeps the claims, and tells other nodes not to count on this one for more. */
  readonly retire: Effect.Effect<void>
  readonly end: Effect.Effect<void>
}

export const holdLease = Effect.fnUntraced(function* (
  { nodeId, monitor }: Ledger,
  millis: number,
  versions: ReadonlyArray<AgentVersion>
): Effect.fn.Return<Lease, StoreError, Leases | Scope.Scope> {
  const leases = yield* Leases
  const clock = yield* Clock.Clock
  const now = () => Number(clock.monotonicTimeNanosUnsafe()) / 1e6
  let renewedAt = now()
  let connectedSince: number | undefined = renewedAt
  let offered = versions
  let hasEnded = false
  // One missed renewal is enough to suspect that this node, not the others, has been away.
  const isFresh = () => now() - renewedAt < (millis * 2) / 3

  yield* leases.renew(nodeId, millis, versions)
  const renew = Effect.suspend(() => leases.renew(nodeId, millis, offered)).pipe(
    Effect.tapDefect(() => Effect.sync(() => (connectedSince = undefined))),
    Effect.matchEffect({
      onSuccess: () => {
        const wasAway = connectedSince === undefined
        if (wasAway || !isFresh()) connectedSince = now()
        if (now() - renewedAt >= millis) monitor.leaseLost(now() - renewedAt)
        renewedAt = now()
        return wasAway ? Effect.logInfo("The task store is back") : Effect.void
      },
      onFailure: (error) => {
        const wasAway = connectedSince === undefined
        connectedSince = undefined
        return wasAway ? Effect.void : Effect.logWarning(`The task store is unavailable: ${error.message}`)
      }
    })
  )
  const renewUnlessEnded = Effect.suspend(() => (hasEnded ? Effect.void : renew))
  yield* supervise(
    "The lease's renewal",
    Effect.suspend(() =>
      Effect.delay(renewUnlessEnded, connectedSince === undefined ? Math.min(millis / 3, 500) : millis / 3)
    )
  )

  const hasPeer = Effect.map(leases.workers ?? Effect.succeed([]), (workers) => {
    const others = workers.flatMap((worker) => (worker.id === nodeId ? [] : worker.versions))
    return versions.every(({ agent }) => others.some((other) => other.agent === agent))
  })

  return {
    millis,
    isConnected: () => connectedSince !== undefined,
    mayJudgeOthers: () => connectedSince !== undefined && isFresh() && now() - connectedSince >= millis,
    hasPeer: Effect.catchCause(hasPeer, () => Effect.succeed(false)),
    retire: Effect.suspend(() => {
      offered = []
      return Effect.ignoreCause(renew)
    }),
    end: Effect.suspend(() => {
      hasEnded = true
      return Effect.ignoreCause(leases.end(nodeId))
    })
  }
})
