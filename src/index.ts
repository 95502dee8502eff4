/** `a2a-ledger`: agents, the engine, the protocol's values, and the ports that a store implements. */
export * as MemoryStore from "./adapters/memory/store.ts"
export type { Call } from "./application/call.ts"
export { cancelDelegated } from "./application/client/delegate.ts"
export { userMessage } from "./application/message.ts"
export {
  anonymous,
  type Caller,
  type ServiceParameters,
  type TaskScope,
  type TraceContext
} from "./domain/caller.ts"
export { type Content, dataPart, filePart, textOf, textPart } from "./domain/content.ts"
export * from "./domain/errors.ts"
export { FailureClass, failureClassOf } from "./domain/extensions.ts"
export { Frame } from "./domain/frame.ts"
export { defaultLimits, type Limits } from "./domain/limits.ts"
export type { LogEvent } from "./domain/log/events.ts"
export type { TaskRow } from "./domain/log/row.ts"
export * from "./domain/protocol/index.ts"
export { foldFrames } from "./domain/view.ts"
export { Engine, type EngineOptions } from "./engine.ts"
export * as Agent from "./ports/agent.ts"
export type { Delegation, RemoteAgent } from "./ports/delegation.ts"
export * from "./ports/leases.ts"
export * from "./ports/push-store.ts"
export type { FullStorage, Storage } from "./ports/storage.ts"
export * from "./ports/task-store.ts"
export * from "./ports/turn.ts"
export * from "./ports/wakeups.ts"
export { type Answer, Gateway, type Incoming } from "./transports/gateway.ts"
export { type RouteOptions, routes } from "./transports/http/routes.ts"
export type { InProcessOptions, PositionedResponse } from "./transports/in-process.ts"
