/** An engine in the test's own process. */
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { onTestFinished } from "vitest"
import { Engine, MemoryStore } from "../../src/index.ts"
import { Server } from "../../src/node.ts"

/** Builds a layer for the length of one test. */
export const runtimeOf = (layer) => {
  const runtime = ManagedRuntime.make(layer)
  onTestFinished(() => runtime.dispose())
  return runtime
}

/** As with `serve --demo`, the demo agent's anonymous callers may list tasks. */
export const engineLayer = (agent, { store = MemoryStore.layer, logger, ...options } = {}) =>
  Engine.layer(agent, { drain: 0, shareAnonymousTasks: agent.name === "Demo", ...options }).pipe(
    Layer.provideMerge(store),
    Layer.provide(logger ? Logger.layer([logger]) : Layer.empty)
  )

/** The engine's service, and `run` to turn its effects into promises. */
export const startEngine = async (agent, options = {}) => {
  const runtime = runtimeOf(engineLayer(agent, options))
  return { engine: await runtime.runPromise(Engine), run: runtime.runPromise, runtime }
}

/** The same, listening on a free port. */
export const listen = async (agent, engineOptions = {}, serverOptions = {}) => {
  const runtime = runtimeOf(
    Layer.provideMerge(Server.layer({ port: 0, ...serverOptions }), engineLayer(agent, engineOptions))
  )
  return {
    ...(await runtime.runPromise(Server)),
    engine: await runtime.runPromise(Engine),
    run: runtime.runPromise,
    runtime
  }
}
