/** A turn's durable call to another agent. */
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { Content } from "../../domain/protocol/content.ts"
import type * as P from "../../domain/protocol/index.ts"
import type { CallError, TaskEvent } from "../client-transport.ts"

/** What delegating needs of a client from `a2a-ledger/client`. */
export interface RemoteAgent {
  readonly interface: P.AgentInterface
  readonly idempotent: boolean
  readonly start: (
    request: P.SendMessageRequest,
    options?: { readonly idempotencyKey?: string | undefined }
  ) => Effect.Effect<P.SendMessageResponse, CallError>
  readonly watch: (
    request: P.SubscribeToTaskRequest,
    options?: { readonly since?: P.Task }
  ) => Stream.Stream<TaskEvent, CallError>
  readonly list: (request: P.ListTasksRequest) => Effect.Effect<P.ListTasksResponse, CallError>
  readonly cancel: (request: P.CancelTaskRequest) => Effect.Effect<P.Task, CallError>
}

export interface Delegation {
  /** The child task's, unless the agent answered with a bare message. */
  readonly taskId: string | undefined
  /** All of the child's output as updates, each time it is run, until the child has ended or waits for an answer. */
  readonly events: Stream.Stream<TaskEvent, CallError>
  /** The child once it has ended or waits for an answer, or the bare message. Recorded like a step. */
  readonly result: Effect.Effect<P.SendMessageResponse, CallError>
}

export type Delegate = (
  key: string,
  client: RemoteAgent,
  message: P.SendMessageRequest | Content
) => Effect.Effect<Delegation, CallError, Scope.Scope>
