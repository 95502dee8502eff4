/** `a2a-ledger`: agents, the engine, the protocol's values, and the ports that a store implements. */
export * as Auth from "./adapters/auth/index.ts"
export * as MemoryStore from "./adapters/memory/store.ts"
export { webhookSender, type WebhookSenderOptions } from "./adapters/webhook/sender.ts"
export type { Access, Authorize } from "./application/authorize.ts"
export type { Call } from "./application/call.ts"
export { cancelDelegated } from "./application/client/delegate.ts"
export type { Interceptor, Invocation } from "./application/interceptors.ts"
export { userMessage } from "./application/message.ts"
export {
  failedPushes,
  type PushFilter,
  pushStatus,
  type PushStatus,
  retryPushes
} from "./application/push/status.ts"
export { purge, type RetentionPolicy } from "./application/retention.ts"
export type { SecurityOptions } from "./application/security.ts"
export { signCard } from "./application/signing/sign-card.ts"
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
export type { Authenticator, MakeAuthenticator } from "./ports/authenticator.ts"
export type { Delegation, RemoteAgent } from "./ports/delegation.ts"
export { InvalidSettings } from "./ports/invalid-settings.ts"
export * from "./ports/leases.ts"
export * from "./ports/push-sender.ts"
export * from "./ports/push-store.ts"
export * from "./ports/retention.ts"
export type { FullStorage, Storage } from "./ports/storage.ts"
export * from "./ports/task-store.ts"
export * from "./ports/turn.ts"
export * from "./ports/wakeups.ts"
export type { PushOptions } from "./push.ts"
export { type Answer, Gateway, type Incoming } from "./transports/gateway.ts"
export type { RouteOptions } from "./transports/http/options.ts"
export { routes } from "./transports/http/lazy-routes.ts"
export type { InProcessOptions, PositionedResponse } from "./transports/in-process.ts"
export { ServeError } from "./transports/listen.ts"
