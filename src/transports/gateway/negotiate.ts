/** Which protocol version and which extensions a call is made under (A2A 1.0 §3.6, §4.6). */
import type { ProtocolVersion, ServiceParameters } from "../../domain/caller.ts"
import { ExtensionSupportRequired, VersionNotSupported } from "../../domain/protocol/errors.ts"
import type { AgentExtension } from "../../domain/protocol/index.ts"

/** What 0.3 calls `a2a-extensions`. */
export const extensionsHeader = "x-a2a-extensions"

/**
 * `asked` is the `A2A-Version` as sent. Without one a call is 0.3, unless it has a name or path that only 1.0 has
 * and 0.3 is served too: an interface that serves 1.0 alone must refuse it.
 */
export const negotiateVersion = (
  asked: string | undefined,
  servesV03: boolean,
  spelledAs: ProtocolVersion
): ProtocolVersion | VersionNotSupported => {
  const given = asked?.trim() || undefined
  const version =
    given === undefined ? (servesV03 ? spelledAs : "0.3") : /^(\d+\.\d+)(\.\d+)?$/.exec(given)?.[1]
  if (version === "1.0" || (version === "0.3" && servesV03)) return version
  const problem =
    given === undefined ? "A request without A2A-Version is 0.3, which" : `A2A-Version ${given.slice(0, 20)}`
  return new VersionNotSupported({
    message: `${problem} is not served here. Use ${servesV03 ? "1.0 or 0.3" : "1.0"}.`
  })
}

const none: ReadonlyArray<string> = []

/** Those that were asked for and are declared. Others are ignored. */
export const activeExtensions = (
  declared: ReadonlyArray<AgentExtension>,
  parameters: ServiceParameters
): ReadonlyArray<string> => {
  const asked = (parameters["a2a-extensions"] ?? parameters[extensionsHeader])
    ?.split(",")
    .map((uri) => uri.trim())
  return asked ? declared.map(({ uri }) => uri).filter((uri) => asked.includes(uri)) : none
}

export const missingExtension = (declared: ReadonlyArray<AgentExtension>, active: ReadonlyArray<string>) => {
  const missing = declared.find(({ uri, required }) => required && !active.includes(uri))
  return (
    missing &&
    new ExtensionSupportRequired({ message: `Name the extension ${missing.uri} in A2A-Extensions` })
  )
}
