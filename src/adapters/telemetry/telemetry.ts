/** The engine's reports as Effect's spans, metrics and log annotations, for whatever exports those. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import * as Tracer from "effect/Tracer"
import { type Activity, type Gauge, Telemetry, traceIdOf } from "../../ports/telemetry.ts"
import {
  commitBatchSize,
  commitDuration,
  counters,
  faultCounters,
  gauges,
  requestDuration,
  turnDuration
} from "./metrics.ts"
import { inSpan, outcomeOf, traceOf } from "./spans.ts"

/** The process's metrics, for an endpoint of your own. */
export class Metrics extends Context.Service<
  Metrics,
  {
    /** Reads the gauges, and gives all of Effect's metrics in Prometheus's text format. */
    readonly prometheus: Effect.Effect<string>
  }
>()("a2a-ledger/Metrics") {}

/** How often gauges are read for exporters, which cannot ask for them. */
const gaugeMillis = 10_000

const make = Effect.gen(function* () {
  const context = yield* Effect.context()
  const clock = yield* Clock.Clock
  const ownTracer = yield* Tracer.Tracer
  const readers = new Set<{ readonly name: Gauge; readonly read: Effect.Effect<number> }>()
  for (const counter of Object.values(faultCounters)) counter.updateUnsafe(0, context)

  // However often it is scraped, the store is asked once a second at most.
  const readGauges = yield* Effect.cachedWithTTL(
    Effect.forEach(
      readers,
      ({ name, read }) => Effect.map(read, (value) => gauges[name].updateUnsafe(value, context)),
      {
        concurrency: "unbounded",
        discard: true
      }
    ),
    "1 second"
  )
  yield* Effect.forkScoped(Effect.forever(Effect.delay(readGauges, gaugeMillis)))

  const timed = <A, E, R>({ kind, name, attributes }: Activity, effect: Effect.Effect<A, E, R>) => {
    if (kind === "step") return effect
    const started = clock.monotonicTimeNanosUnsafe()
    return Effect.onExit(effect, (exit) =>
      Effect.sync(() => {
        const outcome = outcomeOf(exit)
        const metric =
          kind === "operation"
            ? Metric.withAttributes(requestDuration, {
                operation: name,
                binding: String(attributes.binding),
                outcome
              })
            : Metric.withAttributes(turnDuration, { agent: name })
        metric.updateUnsafe(Number(clock.monotonicTimeNanosUnsafe() - started) / 1e9, context)
      })
    )
  }

  // Effect's default tracer exports nothing, and its spans would only break the caller's trace.
  const tracerOf = (fiber: Fiber.Fiber<unknown, unknown>) =>
    [fiber.getRef(Tracer.Tracer), ownTracer].find((tracer) => tracer !== Tracer.nativeTracer)

  const telemetry: Telemetry = {
    observe: (activity, effect) =>
      Effect.withFiber((fiber) => {
        const {
          parent,
          attributes: { taskId }
        } = activity
        const tracer = tracerOf(fiber)
        const measured = timed(activity, effect)
        return Effect.annotateLogs(
          tracer
            ? Effect.withTracer(
                inSpan(activity, Context.getOrUndefined(fiber.context, Tracer.ParentSpan), measured),
                tracer
              )
            : measured,
          { ...(taskId && { taskId }), ...(parent && { traceId: traceIdOf(parent) }) }
        )
      }),
    traceHere: (incoming) =>
      Effect.withFiberSucceed((fiber) => {
        const span = tracerOf(fiber) && Context.getOrUndefined(fiber.context, Tracer.ParentSpan)
        return span?._tag === "Span" ? traceOf(span, incoming) : incoming
      }),
    committed: (tasks, millis) => {
      commitBatchSize.updateUnsafe(tasks, context)
      commitDuration.updateUnsafe(millis / 1_000, context)
    },
    count: (name, labels) =>
      (labels ? Metric.withAttributes(counters[name], labels) : counters[name]).updateUnsafe(1, context),
    gauge: (name, read) => {
      const reader = { name, read }
      return Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => readers.add(reader)),
          () => Effect.sync(() => readers.delete(reader))
        )
      )
    }
  }
  const prometheus = Effect.map(readGauges, () => PrometheusMetrics.formatUnsafe(context))
  return Context.make(Metrics, { prometheus }).pipe(Context.add(Telemetry, telemetry))
})

/** Provide it to the engine. Spans go to the app's tracer, and none are made if it has none. */
export const layer: Layer.Layer<Metrics> = Layer.effectContext(make)
