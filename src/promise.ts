/** `a2a-ledger/promise`: agents as async functions, and a server as a promise. */
import { Server, type ServerOptions } from "./node.ts"
import type { Agent } from "./ports/agent/agent.ts"
import { type RuntimeOptions, startEngine } from "./wiring/runtime.ts"

export { asyncAgent as agent } from "./adapters/agents/async/agent.ts"
export type {
  AsyncAgent,
  AsyncDelegation,
  AsyncStepOptions,
  AsyncTurn
} from "./adapters/agents/async/types.ts"
export { InvalidSignal, TimedOut } from "./ports/agent/steps.ts"
export { createHandlers } from "./node.ts"

export interface ServeOptions extends ServerOptions, RuntimeOptions {}

/** Serves an agent of any kind. `close` drains it. */
export const serve = (agent: Agent, options: ServeOptions = {}) =>
  startEngine(agent, options, Server.layer(options), Server)
