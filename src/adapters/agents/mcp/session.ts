/** A session with an MCP server, in a revision of the protocol that both sides speak. */
import * as NodeServices from "@effect/platform-node/NodeServices"
import * as McpClient from "effect/ai/McpClient"
import type { McpClientError } from "effect/ai/McpClientError"
import * as McpProtocol from "effect/ai/McpProtocol"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as ChildProcess from "effect/process/ChildProcess"
import * as ChildProcessSpawner from "effect/process/ChildProcessSpawner"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import manifest from "a2a-ledger/package.json" with { type: "json" }

/** An MCP server: a command to start, or a URL to call. */
export type McpServerAddress =
  | {
      readonly command: string
      readonly args?: ReadonlyArray<string> | undefined
      /** Besides the few variables that any program needs. The rest, API keys included, are not passed on. */
      readonly env?: Readonly<Record<string, string>> | undefined
      readonly cwd?: string | undefined
    }
  | { readonly url: string | URL; readonly headers?: Readonly<Record<string, string>> | undefined }

type Protocol = McpProtocol.ProtocolAdapter<McpClient.ProtocolVersion>

const inherited = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TEMP", "APPDATA", "USERPROFILE", "SYSTEMROOT"]

const decodeMessage = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ jsonrpc: Schema.String }))
)

const onlyMessages = <E>(output: Stream.Stream<Uint8Array, E>) =>
  output.pipe(
    Stream.decodeText(),
    Stream.splitLines,
    Stream.filter((line) => Option.isSome(decodeMessage(line))),
    Stream.map((line) => `${line}\n`),
    Stream.encodeText
  )

/** Servers print banners and logs between their messages. The official SDK goes on past those, and Effect's does not. */
const skippingOtherOutput = Layer.effect(
  ChildProcessSpawner.ChildProcessSpawner,
  Effect.map(ChildProcessSpawner.ChildProcessSpawner, (spawner) =>
    ChildProcessSpawner.make((command) =>
      Effect.map(spawner.spawn(command), (child) =>
        ChildProcessSpawner.makeHandle({ ...child, stdout: onlyMessages(child.stdout) })
      )
    )
  )
).pipe(Layer.provide(NodeServices.layer))

const layerOf = (address: McpServerAddress, protocol: Protocol) => {
  const client = { name: manifest.name, version: manifest.version, protocol }
  if ("url" in address)
    return Layer.provide(McpClient.layerHttp({ ...client, ...address }), FetchHttpClient.layer)
  const env = { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...address.env }
  const command = ChildProcess.make(address.command, address.args ?? [], {
    cwd: address.cwd,
    env,
    extendEnv: false,
    stderr: "inherit"
  })
  return Layer.provide(McpClient.layerStdio({ ...client, command }), skippingOtherOutput)
}

const speaksAnother = ({ reason }: McpClientError) =>
  reason._tag === "UnsupportedError" ||
  (reason._tag === "ProtocolError" && reason.code !== undefined) ||
  (reason._tag === "HttpError" && reason.status === 400)

const { v2025_11_25, v2025_06_18, v2025_03_26, v2026_07_28 } = McpProtocol

/** The library speaks one revision at a time, so each is tried in turn. The last is for servers with no `initialize`. */
export const openSession = (
  address: McpServerAddress
): Effect.Effect<McpClient.McpClient, McpClientError, Scope.Scope> => {
  const open = (protocol: Protocol) =>
    Effect.flatMap(Effect.flatMap(Effect.scope, Scope.fork), (scope) =>
      Layer.buildWithScope(layerOf(address, protocol), scope).pipe(
        Effect.map(Context.get(McpClient.McpClient)),
        Effect.onError(() => Scope.close(scope, Exit.void))
      )
    )
  return [v2025_06_18, v2025_03_26, v2026_07_28].reduce(
    (earlier, protocol) => Effect.catchIf(earlier, speaksAnother, () => open(protocol)),
    open(v2025_11_25)
  )
}
