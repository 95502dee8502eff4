/** Running an engine for code that does not use Effect. */
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { Engine, type EngineOptions } from "./engine.ts"
import type { Agent } from "../ports/agent/agent.ts"
import type { Storage } from "../ports/store/storage.ts"
import { defaultStore, storeFromUrl } from "./stores.ts"
import type { Gateway } from "../transports/gateway/gateway.ts"

export interface RuntimeOptions extends EngineOptions {
  /** `sqlite:FILE`, `memory`, `postgres://…`, `mysql://…`, or a store's layer. `sqlite:a2a-ledger.db` unless given. */
  readonly store?: string | Layer.Layer<Storage, unknown>
}

/** Starts an engine with `outer` around it, and adds `close`, which drains it, to what `use` gives. */
export const startEngine = async <A extends object, R>(
  agent: Agent,
  { store = defaultStore, ...options }: RuntimeOptions,
  outer: Layer.Layer<R, unknown, Engine | Gateway>,
  use: Effect.Effect<A, unknown, R | Engine | Gateway>
): Promise<A & { readonly close: () => Promise<void> }> => {
  const storage = typeof store === "string" ? storeFromUrl(store) : store
  const runtime = ManagedRuntime.make(
    Layer.provideMerge(outer, Layer.provide(Engine.layer(agent, options), storage))
  )
  const close = () => runtime.dispose()
  try {
    return { ...(await runtime.runPromise(use)), close }
  } catch (error) {
    await close()
    throw error
  }
}
