/** Spans, metrics and log annotations: `a2a-ledger/telemetry`. */
import * as Layer from "effect/Layer"
import { exporters, type OtlpConfigError } from "./adapters/telemetry/otlp.ts"
import { layer, Metrics } from "./adapters/telemetry/telemetry.ts"
import { listenForScrapes, type MetricsServerOptions } from "./transports/http/server/metrics.ts"

export { OtlpConfigError } from "./adapters/telemetry/otlp.ts"
export { layer, Metrics, type MetricsServerOptions }

/** `layer`, exporting over OTLP as the `OTEL_*` variables say. */
export const layerOtlp: Layer.Layer<Metrics, OtlpConfigError> = Layer.provideMerge(layer, exporters)

/** Serves `GET /metrics` for as long as the scope lasts, and gives its URL. */
export const serveMetrics = (options: MetricsServerOptions) =>
  Metrics.use(({ prometheus }) => listenForScrapes(prometheus, options))
