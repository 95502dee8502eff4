/**
 * The `OTEL_*` variables, read as OpenTelemetry's specification says: names of choices in any case, spaces around
 * the items of a list, and a value that makes no sense ignored with a warning. Effect's exporters are stricter.
 */
import { validateHeaderName, validateHeaderValue } from "node:http"
import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"

/** Gives the value as Effect reads it, or nothing. `warn` is told what is ignored. */
type Reader = (value: string, warn: (what: string) => undefined) => string | undefined

const asIs: Reader = (value) => value

const oneOf =
  (...choices: ReadonlyArray<string>): Reader =>
  (value, warn) =>
    choices.find((choice) => choice === value.toLowerCase()) ??
    warn(`"${value}", which is none of ${choices.join(", ")}`)

const number =
  (expected: string, isValid: (value: number) => boolean): Reader =>
  (value, warn) =>
    isValid(Number(value)) ? String(Number(value)) : warn(`"${value}", which is not ${expected}`)

const positive = number("a whole number above 0", (value) => Number.isSafeInteger(value) && value > 0)

const itemsOf = (value: string) =>
  value
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean)

// `console` and the like say that the user does not want OTLP, so a list without it is not ignored.
const exporterList: Reader = (value, warn) => {
  const known = itemsOf(value).map((item) => oneOf("otlp", "none")(item, warn))
  return known.includes("otlp") || !/none|console|logging|zipkin|prometheus/i.test(value) ? "otlp" : "none"
}

const percentDecoded = (text: string) =>
  Result.getOrElse(
    Result.try(() => decodeURIComponent(text)),
    () => text
  )

/** A warning gives an item's place and not its text, which may be a secret. */
const pairs =
  (check?: (name: string, value: string) => void): Reader =>
  (list, warn) =>
    itemsOf(list)
      .flatMap((item, index) => {
        const [name, value] =
          /^([^=]+)=(.*)$/s
            .exec(item)
            ?.slice(1)
            .map((side) => percentDecoded(side.trim())) ?? []
        if (name && value !== undefined && Result.isSuccess(Result.try(() => check?.(name, value))))
          return `${encodeURIComponent(name)}=${encodeURIComponent(value)}`
        return warn(`item ${index + 1}, which is not a usable name=value`) ?? []
      })
      .join(",") || undefined

const exporterReaders: Record<string, Reader> = {
  ENDPOINT: asIs,
  PROTOCOL: oneOf("http/protobuf", "http/json"),
  COMPRESSION: oneOf("gzip", "none"),
  TIMEOUT: positive,
  HEADERS: pairs((name, value) => {
    validateHeaderName(name)
    validateHeaderValue(name, value)
  })
}

const signals = ["TRACES", "METRICS", "LOGS"]

const readers: ReadonlyArray<readonly [string, Reader]> = [
  ...["", ...signals.map((signal) => `${signal}_`)].flatMap((signal) =>
    Object.entries(exporterReaders).map(
      ([name, read]) => [`OTEL_EXPORTER_OTLP_${signal}${name}`, read] as const
    )
  ),
  ...signals.map((signal) => [`OTEL_${signal}_EXPORTER`, exporterList] as const),
  ...["BSP", "BLRP"].flatMap((processor) =>
    ["EXPORT_TIMEOUT", "SCHEDULE_DELAY", "MAX_EXPORT_BATCH_SIZE", "MAX_QUEUE_SIZE"].map(
      (name) => [`OTEL_${processor}_${name}`, positive] as const
    )
  ),
  ...Object.entries({
    OTEL_SDK_DISABLED: oneOf("true", "false"),
    OTEL_SERVICE_NAME: asIs,
    OTEL_SERVICE_VERSION: asIs,
    OTEL_RESOURCE_ATTRIBUTES: pairs(),
    OTEL_METRIC_EXPORT_INTERVAL: positive,
    OTEL_METRIC_EXPORT_TIMEOUT: positive,
    OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: oneOf("delta", "cumulative"),
    OTEL_TRACES_SAMPLER: oneOf(
      ...["always_on", "always_off", "traceidratio"].flatMap((name) => [name, `parentbased_${name}`])
    ),
    OTEL_TRACES_SAMPLER_ARG: number("between 0 and 1", (value) => value >= 0 && value <= 1)
  })
]

/** Every variable that is set and makes sense, and the specification's defaults where Effect has none. */
export const variables = Effect.gen(function* () {
  const env: Record<string, string> = Object.fromEntries(
    signals.map((signal) => [`OTEL_${signal}_EXPORTER`, "otlp"])
  )
  for (const [name, read] of readers) {
    const given = (yield* Config.withDefault(Config.String(name), "")).trim()
    const ignored: Array<string> = []
    const value = given && read(given, (what) => void ignored.push(what))
    if (value) env[name] = value
    for (const what of ignored) yield* Effect.logWarning(`${name}: ignoring ${what}`)
  }
  if (!/(^|,)service\.name=/.test(env.OTEL_RESOURCE_ATTRIBUTES ?? "")) env.OTEL_SERVICE_NAME ??= "a2a-ledger"
  return ConfigProvider.fromEnv({ env })
})
