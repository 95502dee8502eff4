import type * as Command from "effect/cli/Command"
import { choice, duration, integer, maybe, parsed, storeFlags, text, toggle } from "./flags.ts"

const httpUrl = (given: string) => (/^https?:\/\//.test(given) && URL.canParse(given) ? given : undefined)

export const serveFlags = {
  demo: toggle("demo", "Serve the demo agent"),
  host: maybe(text("host", "The address to listen on (127.0.0.1)")),
  port: maybe(integer("port", "The HTTP port (4100); 0 takes a free one", 0, 65535)),
  publicUrl: maybe(
    parsed("public-url", "The URL that clients use, for the card", "an http or https URL", httpUrl)
  ),
  ...storeFlags,
  role: maybe(choice("role", "What this process does", ["all", "api", "worker"])),
  concurrency: maybe(integer("concurrency", "How many turns run here at once (10000)", 1)),
  lease: maybe(duration("lease", "How long a silent worker keeps its tasks (15s)", 100)),
  drain: maybe(duration("drain", "How long running turns get to finish on SIGTERM (25s)")),
  keepAlive: maybe(duration("keep-alive", "The longest silence on a stream (15s)", 10))
}

export type ServeInput = Command.Command.Config.Infer<typeof serveFlags>
