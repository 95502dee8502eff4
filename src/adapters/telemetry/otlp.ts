/** OTLP export over HTTP, set up by OpenTelemetry's environment variables. */
import * as Cause from "effect/Cause"
import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Layer from "effect/Layer"
import * as OtlpLogger from "effect/observability/OtlpLogger"
import * as OtlpMetrics from "effect/observability/OtlpMetrics"
import * as OtlpSerialization from "effect/observability/OtlpSerialization"
import * as OtlpTracer from "effect/observability/OtlpTracer"
import * as Option from "effect/Option"
import { variables } from "./variables.ts"

/** The `OTEL_*` variables ask for an export that cannot be set up. */
export class OtlpConfigError extends Data.TaggedError("OtlpConfigError")<{ readonly message: string }> {}

const serializations = {
  "http/protobuf": OtlpSerialization.layerProtobuf,
  "http/json": OtlpSerialization.layerJson
}

const protocolIn = (variable: string) =>
  Config.option(Config.Literals(["http/protobuf", "http/json"], variable))

const serializationOf = (signal: "TRACES" | "METRICS" | "LOGS") =>
  Layer.unwrap(
    Effect.map(
      Config.all([
        protocolIn(`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`),
        protocolIn("OTEL_EXPORTER_OTLP_PROTOCOL")
      ]),
      (given) => serializations[Option.getOrElse(Option.firstSomeOf(given), () => "http/protobuf" as const)]
    )
  )

const explain = (cause: Cause.Cause<unknown>) =>
  new OtlpConfigError({ message: `An OTEL_ variable is wrong: ${Cause.prettyErrors(cause)[0]?.message}` })

/** A tracer, a metrics exporter and a logger, each only if it has an endpoint. */
export const exporters: Layer.Layer<never, OtlpConfigError> = Layer.mergeAll(
  Layer.provide(OtlpTracer.layerFromConfig(), serializationOf("TRACES")),
  Layer.provide(OtlpMetrics.layerFromConfig(), serializationOf("METRICS")),
  Layer.provide(OtlpLogger.layerFromConfig(), serializationOf("LOGS"))
).pipe(
  Layer.provide([FetchHttpClient.layer, ConfigProvider.layer(variables)]),
  Layer.catchCause((cause) => Layer.effectDiscard(Effect.fail(explain(cause))))
)
