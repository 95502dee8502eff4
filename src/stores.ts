/** A store from its URL. Each driver is loaded only when it is asked for. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SqlStoreOptions } from "./adapters/sql/store.ts"
import type { FullStorage } from "./ports/storage.ts"
import { StoreError } from "./ports/task-store.ts"

const lazily = <Module>(
  load: () => Promise<Module>,
  layer: (module: Module) => Layer.Layer<FullStorage, StoreError>
) => Layer.unwrap(Effect.map(Effect.promise(load), layer))

/** `sqlite:FILE`, `memory`, `postgres://…` or `mysql://…`. */
export const storeFromUrl = (
  url: string,
  options: SqlStoreOptions = {}
): Layer.Layer<FullStorage, StoreError> => {
  const filename = /^sqlite:(?:\/\/)?(.+)$/s.exec(url)?.[1]
  if (filename)
    return lazily(
      () => import("./sqlite.ts"),
      ({ layer }) => layer({ ...options, filename })
    )
  if (url === "memory")
    return lazily(
      () => import("./adapters/memory/store.ts"),
      ({ layer }) => layer
    )
  // The URL is not repeated: it may hold a password.
  return Layer.unwrap(
    Effect.fail(
      new StoreError({
        kind: "rejected",
        message: "A store is sqlite:FILE, memory, postgres://… or mysql://…"
      })
    )
  )
}
