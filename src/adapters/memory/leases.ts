import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Leases } from "../../ports/store/leases.ts"
import { scopeKey, type Tables } from "./tables.ts"

export const makeLeases = (tables: Tables, clock: Clock.Clock): Leases["Service"] => {
  const active = () => [...tables.active].map(({ row }) => row)
  const activeOf = (agents: ReadonlyArray<string>) =>
    active().filter(({ scope }) => agents.includes(scope.agent))
  const isAlive = (worker: string) =>
    (tables.leases.get(worker) ?? -Infinity) > clock.currentTimeMillisUnsafe()

  return {
    renew: (worker, millis) =>
      Effect.sync(() => void tables.leases.set(worker, clock.currentTimeMillisUnsafe() + millis)),
    end: (worker) => Effect.sync(() => void tables.leases.delete(worker)),
    orphans: (agents, limit) =>
      Effect.sync(() =>
        activeOf(agents)
          .flatMap(({ id, worker }) => (worker === null || isAlive(worker) ? [] : [{ taskId: id, worker }]))
          .slice(0, limit)
      ),
    offerWaiting: (agents, limit) =>
      Effect.sync(() =>
        activeOf(agents)
          .flatMap(({ id, waitingSince }) => (waitingSince === null ? [] : [{ id, waitingSince }]))
          .sort((a, b) => a.waitingSince - b.waitingSince)
          .slice(0, limit)
          .map(({ id }) => id)
      ),
    countWaiting: Effect.sync(() => {
      const waiting = active().filter(({ waitingSince }) => waitingSince !== null)
      return [...Map.groupBy(waiting, ({ scope }) => scopeKey(scope)).values()].flatMap((rows) =>
        rows[0] ? [{ scope: rows[0].scope, count: rows.length }] : []
      )
    })
  }
}
