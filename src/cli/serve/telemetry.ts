/** The flags of `serve` about telemetry, and what they turn on. */
import type * as Command from "effect/cli/Command"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { choice, maybe, port, text } from "../shared/flags.ts"

export const telemetryFlags = {
  metricsPort: port("metrics-port", "Serve Prometheus metrics at /metrics on this port"),
  metricsHost: maybe(text("metrics-host", "The address to serve metrics on (127.0.0.1)")),
  logFormat: maybe(choice("log-format", "How logs are written to standard error", ["text", "json", "logfmt"]))
}

type TelemetryInput = Command.Command.Config.Infer<typeof telemetryFlags>

const formats = { json: Logger.formatJson, logfmt: Logger.formatLogFmt }

const hasOtlpEndpoint = () =>
  Object.entries(process.env).some(
    ([name, value]) => value && /^OTEL_EXPORTER_OTLP_(\w+_)?ENDPOINT$/.test(name)
  )

export const withTelemetry = Effect.fnUntraced(function* <A, E, R>(
  serve: Effect.Effect<A, E, R>,
  { metricsPort, metricsHost, logFormat = "text" }: TelemetryInput
) {
  if (metricsPort === undefined && logFormat === "text" && !hasOtlpEndpoint()) return yield* serve
  const { layerOtlp, serveMetrics } = yield* Effect.promise(() => import("../../telemetry.ts"))
  const logger =
    logFormat === "text" ? Layer.empty : Logger.layer([Logger.withConsoleError(formats[logFormat])])
  const metrics = Layer.effectDiscard(
    metricsPort === undefined
      ? Effect.void
      : Effect.flatMap(serveMetrics({ port: metricsPort, host: metricsHost }), (url) =>
          Console.log(`Metrics are at ${url}`)
        )
  )
  return yield* Effect.provide(serve, metrics.pipe(Layer.provideMerge(layerOtlp), Layer.provideMerge(logger)))
})
