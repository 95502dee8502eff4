/** Whether the store takes writes. A node that is not ready gets no sends, so it has to find that out by itself. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { supervise } from "../../support/supervise.ts"

export interface WriteHealth {
  readonly isWritable: () => boolean
  /** A write has failed. Its commit may be at fault, so it is a probe that decides. */
  readonly suspect: () => void
}

const probeMillis = 1_000

export const watchWrites = Effect.gen(function* (): Effect.fn.Return<
  WriteHealth,
  never,
  TaskStore | Scope.Scope
> {
  const { probe = Effect.void } = yield* TaskStore
  const suspected = Latch.makeUnsafe()
  let isWritable = true

  const become = (writable: boolean, log: Effect.Effect<void>) =>
    Effect.suspend(() => {
      if (isWritable === writable) return Effect.void
      isWritable = writable
      return log
    })

  const refused = ({ message }: StoreError) =>
    become(false, Effect.logError(`The task store refuses writes, so this node is not ready: ${message}`))

  yield* supervise(
    "The check of the store's writes",
    Effect.gen(function* () {
      yield* suspected.await
      yield* Effect.ignore(Effect.retry(Effect.tapError(probe, refused), Schedule.spaced(probeMillis)))
      suspected.closeUnsafe()
      yield* become(true, Effect.logInfo("The task store takes writes again"))
      yield* Effect.sleep(probeMillis)
    })
  )
  return { isWritable: () => isWritable, suspect: () => void suspected.openUnsafe() }
})
