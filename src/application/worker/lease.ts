/** A node's one lease, which stands for all its claims. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Leases } from "../../ports/store/leases.ts"

export const holdLease = Effect.fnUntraced(function* (nodeId: string, millis: number) {
  const leases = yield* Leases
  const clock = yield* Clock.Clock
  const now = () => Number(clock.monotonicTimeNanosUnsafe()) / 1e6
  let renewedAt = now()
  let connectedSince: number | undefined = renewedAt
  // One missed renewal is enough to suspect that this node, not the others, has been away.
  const isFresh = () => now() - renewedAt < (millis * 2) / 3

  yield* leases.renew(nodeId, millis)
  const renew = Effect.matchEffect(leases.renew(nodeId, millis), {
    onSuccess: () => {
      const wasAway = connectedSince === undefined
      if (wasAway || !isFresh()) connectedSince = now()
      renewedAt = now()
      return wasAway ? Effect.logInfo("The task store is back") : Effect.void
    },
    onFailure: (error) => {
      const wasAway = connectedSince === undefined
      connectedSince = undefined
      return wasAway ? Effect.void : Effect.logWarning(`The task store is unavailable: ${error.message}`)
    }
  })
  yield* Effect.forkScoped(
    Effect.forever(
      Effect.suspend(() =>
        Effect.delay(renew, connectedSince === undefined ? Math.min(millis / 3, 500) : millis / 3)
      )
    )
  )

  return {
    millis,
    isConnected: () => connectedSince !== undefined,
    /** After an outage every lease has run out, so the others first get a whole lease's time to renew. */
    mayJudgeOthers: () => connectedSince !== undefined && isFresh() && now() - connectedSince >= millis,
    end: Effect.ignore(leases.end(nodeId))
  }
})

export type Lease = Effect.Success<ReturnType<typeof holdLease>>
