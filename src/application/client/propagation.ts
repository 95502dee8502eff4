/** What a turn passes on to the agents that it calls. */
import type * as Schema from "effect/Schema"
import type * as Tracer from "effect/Tracer"
import type { TraceContext } from "../../domain/caller.ts"
import type { SendMessageRequest } from "../../domain/protocol/index.ts"
import type { Turn } from "../../ports/agent/turn.ts"

/** What a call from inside a turn passes on from the request that started the turn. */
export interface Propagation {
  /** Extensions by URI: their activation, and the message's and request's metadata under keys that start with it. */
  readonly extensions?: ReadonlyArray<string> | undefined
  /** Service parameters by name. A turn has only those that its engine is told to keep. */
  readonly headers?: ReadonlyArray<string> | undefined
}

/** With telemetry off, a span that the agent's own code opens starts a new trace, which would break the chain. */
export const traceOf = (
  span: Tracer.AnySpan | undefined,
  turn: Turn | undefined
): TraceContext | undefined => {
  const inherited = turn?.trace
  if (span === undefined || !/^[\da-f]{32}$/.test(span.traceId)) return inherited
  if (inherited && !inherited.traceparent.includes(span.traceId)) return inherited
  return { ...inherited, traceparent: `00-${span.traceId}-${span.spanId}-${span.sampled ? "01" : "00"}` }
}

export const inheritedHeaders = (turn: Turn, { headers = [] }: Propagation) =>
  Object.fromEntries(headers.map((name) => [name, turn.serviceParameters[name.toLowerCase()]]))

export const inheritedExtensions = (turn: Turn, { extensions = [] }: Propagation) =>
  extensions.filter((uri) => turn.extensions.includes(uri))

/** What the call itself says wins over what it inherits. */
export const withInheritedMetadata = (
  request: SendMessageRequest,
  turn: Turn,
  { extensions = [] }: Propagation
): SendMessageRequest => {
  const inherit = (from: Schema.JsonObject = {}, own: Schema.JsonObject | undefined) => {
    const chosen = Object.entries(from).filter(([key]) => extensions.some((uri) => key.startsWith(uri)))
    return chosen.length > 0 ? { ...Object.fromEntries(chosen), ...own } : own
  }
  const { message } = request
  const listed = turn.message.extensions?.filter((uri) => extensions.includes(uri)) ?? []
  return {
    ...request,
    metadata: inherit(turn.metadata, request.metadata),
    message: {
      ...message,
      metadata: inherit(turn.message.metadata, message.metadata),
      extensions:
        listed.length > 0 ? [...new Set([...(message.extensions ?? []), ...listed])] : message.extensions
    }
  }
}
