import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type {
  Caller,
  ProtocolVersion,
  ServiceParameters,
  TaskScope,
  TraceContext
} from "../../domain/caller.ts"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { Frame } from "../../domain/task/frames.ts"
import type { RequestOf, ResponseOf, StreamingName, UnaryName } from "../../domain/protocol/operations.ts"
import type { AgentDescription } from "../../ports/agent/agent.ts"

/** Who asks a use case, and of which agent. The caller is signed in and may use the scope's tenant. */
export interface Call {
  readonly agent: AgentDescription
  readonly caller: Caller
  readonly scope: TaskScope
  readonly serviceParameters: ServiceParameters
  /** The URIs of the extensions that are active. */
  readonly extensions: ReadonlyArray<string>
  readonly protocolVersion: ProtocolVersion
  readonly trace: TraceContext | undefined
  /** The agent's URL at the socket that the call came to, where that can be told. */
  readonly reachedAt?: (() => string | undefined) | undefined
}

export type UnaryUseCase<Name extends UnaryName> = (
  request: RequestOf<Name>,
  call: Call
) => Effect.Effect<ResponseOf<Name>, A2AError>

export type StreamingUseCase<Name extends StreamingName> = (
  request: RequestOf<Name>,
  call: Call
) => Effect.Effect<Stream.Stream<Frame, A2AError>, A2AError, Scope.Scope>
