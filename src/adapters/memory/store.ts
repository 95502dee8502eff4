/** A store in this process's memory: the same promises as the others, except that it ends with the process. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Leases } from "../../ports/leases.ts"
import type { FullStorage } from "../../ports/storage.ts"
import { TaskStore } from "../../ports/task-store.ts"
import { layerPolling } from "../../ports/wakeups.ts"
import { makeLeases } from "./leases.ts"
import { Tables } from "./tables.ts"
import { makeTaskStore } from "./task-store.ts"

export const layer: Layer.Layer<FullStorage> = Layer.effectContext(
  Effect.gen(function* () {
    const tables = new Tables()
    return Context.make(TaskStore, makeTaskStore(tables)).pipe(
      Context.add(Leases, makeLeases(tables, yield* Clock.Clock))
    )
  })
).pipe(Layer.merge(layerPolling()))
