/** The flags of `serve` that are about telemetry. */
import type * as Command from "effect/cli/Command"
import { choice, integer, maybe, text } from "../shared/flags.ts"

export const telemetryFlags = {
  metricsPort: maybe(integer("metrics-port", "Serve Prometheus metrics at /metrics on this port", 0, 65535)),
  metricsHost: maybe(text("metrics-host", "The address to serve metrics on (127.0.0.1)")),
  logFormat: maybe(choice("log-format", "How logs are written to standard error", ["text", "json", "logfmt"]))
}

export type TelemetryInput = Command.Command.Config.Infer<typeof telemetryFlags>
