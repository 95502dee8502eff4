/** Activities as spans, and spans as W3C Trace Context. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Headers from "effect/http/Headers"
import * as HttpTraceContext from "effect/http/HttpTraceContext"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type * as Tracer from "effect/Tracer"
import type { TraceContext } from "../../domain/caller.ts"
import { failureClassOf } from "../../domain/protocol/extensions.ts"
import type { Activity } from "../../ports/telemetry.ts"

/** `ok`, `interrupted`, `defect` or an error's tag. Never its message, which may quote what a caller sent. */
export const outcomeOf = (exit: Exit.Exit<unknown, unknown>): string => {
  if (Exit.isSuccess(exit)) return "ok"
  if (Cause.hasInterruptsOnly(exit.cause)) return "interrupted"
  if (Cause.hasDies(exit.cause)) return "defect"
  const error = Cause.squash(exit.cause)
  return Predicate.hasProperty(error, "_tag") ? String(error._tag) : "Error"
}

const attributeNames: Record<string, string> = {
  binding: "a2a.binding",
  version: "a2a.protocol.version",
  taskId: "a2a.task.id",
  attempt: "a2a.turn.attempt"
}

const optionsOf = (
  { kind, parent, attributes }: Activity,
  current: Tracer.AnySpan | undefined
): Tracer.SpanOptions => {
  const remote =
    parent &&
    Option.getOrUndefined(HttpTraceContext.w3c(Headers.fromRecordUnsafe({ traceparent: parent.traceparent })))
  // An app's own server may have continued the caller's trace already. A turn belongs to its message's alone.
  const isNested = kind !== "turn" && current !== undefined && current.traceId === (remote ?? current).traceId
  return {
    kind: kind === "operation" ? "server" : kind === "turn" ? "consumer" : "internal",
    parent: isNested ? current : remote,
    root: !isNested && remote === undefined,
    attributes: Object.fromEntries(
      Object.entries(attributes).map(([name, value]) => [attributeNames[name] ?? name, value])
    )
  }
}

const errorTypeOf = ({ report }: Activity, exit: Exit.Exit<unknown, unknown>) => {
  if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause)) return outcomeOf(exit)
  const ending = report?.()
  return ending && failureClassOf(ending)
}

const end = (activity: Activity) => (span: Tracer.Span, exit: Exit.Exit<unknown, unknown>) =>
  Effect.map(Clock.currentTimeNanos, (now) => {
    const errorType = errorTypeOf(activity, exit)
    if (errorType === undefined) return span.end(now, Exit.asVoid(exit))
    span.attribute("error.type", errorType)
    span.end(now, Exit.fail(errorType))
  })

export const inSpan = <A, E, R>(
  activity: Activity,
  current: Tracer.AnySpan | undefined,
  effect: Effect.Effect<A, E, R>
) =>
  Effect.acquireUseRelease(
    Effect.makeSpan(
      activity.kind === "operation" ? activity.name : `${activity.kind} ${activity.name}`,
      optionsOf(activity, current)
    ),
    (span) =>
      effect.pipe(
        Effect.withParentSpan(span, { captureStackTrace: false }),
        Effect.annotateLogs({ traceId: span.traceId, spanId: span.spanId })
      ),
    end(activity)
  )

export const traceOf = (span: Tracer.Span, incoming: TraceContext | undefined): TraceContext | undefined => {
  const { traceparent } = HttpTraceContext.toHeaders(span)
  return traceparent === undefined ? incoming : { ...incoming, traceparent }
}
